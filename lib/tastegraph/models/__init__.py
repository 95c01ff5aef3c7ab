"""Recommenders that are fitted on a Matrix and rank unheard items for its users."""
