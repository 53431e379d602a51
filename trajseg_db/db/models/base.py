"""What all tables share: their schema, their naming rules and the column types."""

from datetime import datetime, timedelta
from typing import Annotated, Any

from geoalchemy2 import Geometry
from sqlalchemy import (
    BigInteger,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Interval,
    MetaData,
    Text,
    false,
    func,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import DeclarativeBase, MappedColumn, mapped_column

SCHEMA = "trajseg_data"

Id = Annotated[int, mapped_column(Identity(), primary_key=True)]
BigId = Annotated[int, mapped_column(BigInteger, Identity(), primary_key=True)]
Flag = Annotated[bool, mapped_column(server_default=false())]
Now = Annotated[datetime, mapped_column(server_default=func.clock_timestamp())]
Json = dict[str, Any]


class Base(DeclarativeBase):
    metadata = MetaData(
        schema=SCHEMA,
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
        },
    )
    type_annotation_map = {  # noqa: RUF012
        str: Text,
        float: Double,
        datetime: DateTime(timezone=True),
        timedelta: Interval,
        Json: JSONB,
        list[str]: ARRAY(Text),
        list[float]: ARRAY(Double),
    }


def owned_by(table: str, **options: Any) -> MappedColumn[Any]:
    """A reference to the row that this one is deleted with."""
    return mapped_column(ForeignKey(f"{SCHEMA}.{table}.id", ondelete="CASCADE"), **options)


def geometry(kind: str) -> MappedColumn[Any]:
    """Tables name their spatial indexes themselves: GeoAlchemy2's implicit one would be created twice."""
    return mapped_column(Geometry(kind, srid=4326, spatial_index=False))
