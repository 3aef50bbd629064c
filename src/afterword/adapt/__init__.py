"""The main job: text, phrases and a little labelled audio in; a recipe and a verdict out."""
