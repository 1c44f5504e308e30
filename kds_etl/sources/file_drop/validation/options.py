"""How files are read, and how large they may be."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

DateOrder = Literal["month_first", "day_first"]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    date_order: DateOrder = "month_first"
    max_file_mb: PositiveFloat = 256
    max_unpacked_mb: PositiveFloat = 512
    max_columns: PositiveInt = 200
