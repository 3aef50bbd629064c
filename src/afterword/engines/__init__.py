"""A model joined with its search. The two kinds look alike to transcribing and adapting."""
