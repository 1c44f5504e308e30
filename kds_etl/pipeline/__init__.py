"""The stage contract and the stages that all sources share. Nothing here names a source or imports Dagster."""
