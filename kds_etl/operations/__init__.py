"""What people do around the runs: making workspaces, watching them and cleaning up."""
