"""The demo: simulated restaurants that feed the real pipeline, in a workspace of their own."""
