def test_airflow_lists_kinscore_as_a_provider(airflow):
    providers = "__import__('airflow.providers_manager', fromlist=['']).ProvidersManager().providers"
    found = airflow.parse(airflow.write("pass"), f"{providers}['kinscore'].data['operators']")
    assert found == [{"integration-name": "kinscore", "python-modules": ["kinscore.operators"]}]
