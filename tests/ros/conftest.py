import pytest


@pytest.fixture(autouse=True, scope="session")
def converted_models(models):
    """The nodes then start without a download."""
    return models.vlm, models.boxes
