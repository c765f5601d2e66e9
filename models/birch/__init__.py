"""BIRCH clusters of each class, an SVM on their centroids, and novelty."""
