load_from:
  - python_module:
      module_name: kds_etl.orchestration.definitions
      location_name: kds_etl
