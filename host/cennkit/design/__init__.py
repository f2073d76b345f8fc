"""Local rules, robustness, races, settling time and search. Knows value sets, not chips."""
