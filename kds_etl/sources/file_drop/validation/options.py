"""How files are read, and how large they may be."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

DateOrder = Literal["by_separator", "month_first", "day_first"]


class ReadOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # None is `by_separator` too, but leaves as they are the files that release 0.1.0 read month first.
    date_order: DateOrder | None = None
    max_file_mb: PositiveFloat = 256
    max_unpacked_mb: PositiveFloat = 512
    max_columns: PositiveInt = 200
