"""`wirewren learn`: adapting a model to one site, from its own unlabelled traffic."""
