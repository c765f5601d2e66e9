"""Records in, verdicts out.

A *detector* (fuzzy rules, BIRCH-SVM or Apriori) turns a row of features into *evidence* for each
class. An *ensemble* weighs the three into a *verdict*. A *model* holds an ensemble for KDD's
features, one for the sensor's, or both. Each folder's `classifier` is a scikit-learn estimator
that learns a *compiled* form of plain arrays; scoring and the model file use only those.
"""
