"""What a person needs to check a model: explanations, decisions and the review page."""
