"""`[tenants.T.brink_pos]`."""

from typing import Self

from pydantic import Field, model_validator

from kds_etl.identity import SourceType
from kds_etl.pipeline.pulls import PullSettings, VariableName

SOURCE = SourceType.BRINK_POS.value


class BrinkSettings(PullSettings):
    access_token_env: VariableName
    seconds_between_calls: float = Field(120, ge=0, le=3600)
    # False for an account that has no access to Kitchen.svc.
    kitchen_times: bool = True

    @model_validator(mode="after")
    def _suits_brink(self) -> Self:
        if self.locations:
            raise ValueError("locations: Brink has a token for each location, so give location_token_env alone")
        if self.url.lower().endswith(".svc"):
            raise ValueError("url: give the server alone, such as https://api2.brinkpos.net, with no /Sales2.svc")
        return self
