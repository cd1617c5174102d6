"""The layouts that logging apps write, as data. To read another app, add one here.

Every pattern is a regular expression that must match a whole name, once the name has lost its
unit, its capitals and all but letters and digits: "Accel X (m/s²)" is `accelx`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from fedauth.data.sensors import Sensor

_ACCELERATION = r"acc|accl|accel|acceleration|accelerometer"
_SENSORS = {
    Sensor.TOTAL: rf"a|(total|raw)?({_ACCELERATION})(includinggravity|withg)?",
    Sensor.LINEAR: rf"la|linear|(lin|linear|user)({_ACCELERATION})",
    Sensor.ROTATION: r"g|w|omega|gyr|gyro|gyroscope|rot|rotation|rotationrate|angularvelocity",
    Sensor.GRAVITY: r"grav|gravity",
}


@dataclass(frozen=True)
class Layout:
    name: str
    marks: tuple[str, ...] = ()
    """Columns that tell this layout from the ones below it, with any unit after a space."""
    time: tuple[str, ...] = ("time",)
    """The time column, best first."""
    sensors: Mapping[Sensor, str] = field(default_factory=lambda: _SENSORS)
    """What stands beside x, y and z in a sensor's columns, or names its file if nothing does."""
    time_unit: str | None = None
    rate: float | None = None
    """For a layout that has no time column."""
    units: Mapping[Sensor, str] = field(default_factory=dict)
    """For columns that state none."""
    signs: Literal["android", "ios", "in Metadata.csv"] = "android"


_SI = dict.fromkeys(Sensor, "m/s2") | {Sensor.ROTATION: "rad/s"}
_IN_G = dict.fromkeys(Sensor, "g") | {Sensor.ROTATION: "rad/s"}
_CORE_MOTION = {
    Sensor.LINEAR: "(motion)?useracceleration",
    Sensor.ROTATION: "(motion)?rotationrate",
    Sensor.GRAVITY: "(motion)?gravity",
}

PLAIN = Layout(
    "plain",
    time=(
        r"time|t|timestamp|ts",
        r"(elapsed|sensor|event|unix|epoch|relative)(time|timestamp)?|time(stamp)?(elapsed|utc)",
        r"(seconds?|secs?|s|ms|us|ns|millis|micros|nanos|(milli|micro|nano)seconds)(elapsed)?",
        r"datetime|date|timesincestart",
    ),
)
MOTIONSENSE = Layout(
    "MotionSense",
    marks=("attituderoll", "useraccelerationx"),
    time=PLAIN.time,
    sensors=_CORE_MOTION,
    rate=50,
    units=_IN_G,
    signs="ios",
)

LAYOUTS = (
    Layout(
        "Sensor Logger",
        marks=("secondselapsed", "x", "y", "z"),
        time=("time", "secondselapsed"),
        sensors={
            Sensor.TOTAL: "totalacceleration",
            Sensor.LINEAR: "accelerometer",
            Sensor.ROTATION: "gyroscope",
            Sensor.GRAVITY: "gravity",
        },
        units=_SI,
        signs="in Metadata.csv",
    ),
    Layout(
        "Physics Toolbox",
        marks=("gfx",),
        sensors={Sensor.TOTAL: "gf", Sensor.LINEAR: "a", Sensor.ROTATION: "w"},
        time_unit="s",
        units=_SI | {Sensor.TOTAL: "g"},
    ),
    Layout("AndroSensor", marks=("timesincestart", "accelerometerx"), time=("timesincestart",)),
    Layout(
        "SensorLog",
        marks=("motionuseraccelerationx",),
        time=("motiontimestampsincereboot", "loggingtime"),
        sensors=_CORE_MOTION,
        units=_IN_G,
        signs="ios",
    ),
    Layout(
        "SensorLog",
        marks=("accelerometeraccelerationx",),
        time=("accelerometertimestampsincereboot", "loggingtime"),
        sensors={Sensor.TOTAL: "accelerometeracceleration", Sensor.ROTATION: "gyrorotation"},
        units=_IN_G,
        signs="ios",
    ),
    Layout(
        "phyphox",
        marks=("time s", r"((linear)?acceleration|gyroscope|gravity)?x (m/s\^2|rad/s)"),
    ),
    MOTIONSENSE,
    Layout(
        "Core Motion",
        marks=("useraccelerationx", "rotationratex"),
        time=PLAIN.time,
        sensors=_CORE_MOTION,
        signs="ios",
    ),
    PLAIN,
)
