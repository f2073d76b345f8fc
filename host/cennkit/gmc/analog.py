"""The analog figures of a chip. A unit is the saturated output; a limit is 3σ."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from cennkit.storage.schema import Schema

Share = Annotated[float, Field(ge=0, lt=1)]


class Analog(Schema):
    unit_volts: PositiveFloat
    """The voltage of one unit of state, input or output."""
    unit_amperes: PositiveFloat
    """The current of a weight of 1 at one unit. With `unit_volts` it gives the cell's resistor."""
    tau_seconds: PositiveFloat
    """The nominal RC time constant."""
    swing: Annotated[float, Field(gt=1)]
    """The state stays within ± this many units."""
    compression: Annotated[float, Field(ge=0, le=0.25)]
    """k in a source's non-linearity v(1 − k·v²)/(1 − k)."""
    group_error: Share
    """Limit of the gain error of one group of one source."""
    chip_error: Share
    """Limit of a chip's gain error. A link between chips has the ratio source/destination."""
    level_error: Share
    """Limit of the error of a cell's saturation level."""
    input_error: Share
    """Limit of the error of a cell's stored input."""
    chip_tau_error: Share
    """Limit of the error of a chip's RC."""
    cell_tau_error: Share
    """Limit of the error of a cell's RC against its chip's."""
    offset_sigma: NonNegativeFloat
    """σ of a cell's offset current, in units."""
    residual_sigma: NonNegativeFloat
    """σ of the offset that a complete sample leaves, in units."""
    acquire_seconds: PositiveFloat
    """Time constant with which the sample phase acquires the offset and x(0)."""
    droop_per_second: NonNegativeFloat
    """Limit of the drift of the held offset, in units a second."""
    max_hold_seconds: PositiveFloat
    """The longest run that the driver will ask for."""
    link_lag_seconds: NonNegativeFloat
    """First-order lag of a link between chips; 0 for none."""
    supply_volts: PositiveFloat
    """The nominal magnitude of both rails."""
    max_supply_volts: PositiveFloat
    """The rating of both rails."""
    cell_watts: NonNegativeFloat
    tuning_watts: NonNegativeFloat
    """Power of the tuning circuit, once a chip."""
