"""Class association rules, mined level by level as map and reduce, and pre-detection."""
