"""The coordinate system of a LAS file: WKT, or GeoTIFF's keys."""

from typing import Any

import laspy
import pyproj
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from pyproj import CRS

from jsenet.io import crs as systems
from jsenet.io.units import Units

_WKT = 2112  # the id of its record

# GeoTIFF's keys, as in OGC 19-008.
_MODEL_TYPE, _PROJECTED_MODEL = 1024, 1
_GEODETIC_CRS, _PROJECTED_CRS, _VERTICAL_CRS = 2048, 3072, 4096
_PROJECTION, _METHOD = 3074, 3075
_LINEAR_UNIT, _LINEAR_UNIT_SIZE, _VERTICAL_UNIT = 3076, 3077, 4099
_DOUBLES = 34736  # the location of a value that is no short integer

# PROJ's names for the methods and parameters of a projection that has no code.
_METHODS = {1: "tmerc", 8: "lcc", 9: "lcc", 10: "laea", 11: "aea", 16: "sterea"}
_PARAMETERS = {
    "lat_1": (3078, 3081),
    "lat_2": (3079,),
    "lon_0": (3080, 3084, 3088),
    "lat_0": (3081, 3085, 3089),
    "x_0": (3082, 3086),
    "y_0": (3083, 3087),
    "k_0": (3092,),
}

Keys = dict[int, Any]


def _keys(header: laspy.LasHeader) -> Keys:
    doubles = [d.value for vlr in header.vlrs.get("GeoDoubleParamsVlr") for d in vlr.doubles]
    keys = {}
    for key in (key for vlr in header.vlrs.get("GeoKeyDirectoryVlr") for key in vlr.geo_keys):
        if not key.tiff_tag_location:
            keys[key.id] = key.value_offset
        elif key.tiff_tag_location == _DOUBLES and key.value_offset < len(doubles):
            keys[key.id] = doubles[key.value_offset]
    return keys


def _system(keys: Keys, key: int) -> CRS | None:
    return systems.parse(f"EPSG:{keys[key]}") if key in keys else None


def _metres(keys: Keys, key: int) -> float | None:
    units = pyproj.get_units_map("EPSG", "linear").values() if key in keys else ()
    return next((unit.conv_factor for unit in units if unit.code == str(keys[key])), None)


def _own_projection(keys: Keys, metres: float) -> CRS | None:
    """A projected system that the file spells out, as it has no code."""
    if not (geodetic := _system(keys, _GEODETIC_CRS)):
        return None
    try:
        if keys.get(_METHOD) in _METHODS:
            values = {
                n: keys[k] for n, codes in _PARAMETERS.items() for k in codes[::-1] if k in keys
            }
            values |= {name: values.get(name, 0) * metres for name in ("x_0", "y_0")}
            conversion = CRS(proj=_METHODS[keys[_METHOD]], **values).coordinate_operation
        else:
            conversion = pyproj.crs.CoordinateOperation.from_epsg(keys.get(_PROJECTION, 0))
        assert conversion
        parts = {"base_crs": geodetic.to_json_dict(), "conversion": conversion.to_json_dict()}
        return CRS.from_json_dict(CRS(proj="tmerc").to_json_dict() | parts)
    except pyproj.exceptions.CRSError:
        return None


def read(header: laspy.LasHeader) -> tuple[CRS | None, Units | None]:
    """The system and the units, as far as the file states them."""
    keys = _keys(header)
    records = VLRList([*header.vlrs, *(header.evlrs or ())]).get_by_id("LASF_Projection", [_WKT])
    # laspy leaves a record unparsed if a name in it is not UTF-8.
    texts = (vlr.record_data_bytes().decode(errors="replace").rstrip("\0") for vlr in records)
    from_wkt = next(filter(None, map(systems.parse, texts)), None)
    if from_wkt and (header.global_encoding.wkt or from_wkt.is_compound or not keys):
        return from_wkt, systems.units_of(from_wkt)

    flat = _metres(keys, _LINEAR_UNIT) or keys.get(_LINEAR_UNIT_SIZE)
    horizontal = _system(keys, _PROJECTED_CRS) or from_wkt or _own_projection(keys, flat or 1)
    if not horizontal and keys.get(_MODEL_TYPE) != _PROJECTED_MODEL and _PROJECTED_CRS not in keys:
        horizontal = _system(keys, _GEODETIC_CRS)
    crs_units = horizontal and systems.units_of(horizontal)
    if horizontal and not crs_units:
        return horizontal, None
    vertical = _system(keys, _VERTICAL_CRS)
    vertical = vertical if vertical and vertical.is_vertical else None
    upright = _metres(keys, _VERTICAL_UNIT)
    upright = upright or (vertical.axis_info[0].unit_conversion_factor if vertical else None)
    flat = flat or (crs_units[0] if crs_units else upright)
    if not flat:
        return None, None
    units = flat, upright or flat
    return horizontal and systems.combined(horizontal, vertical, units), units


def write_wkt(header: laspy.LasHeader, crs: CRS | None) -> None:
    """Makes WKT the header's one statement of its system, as formats 6 to 10 require."""
    if crs:
        for vlr in header.vlrs.get_by_id("LASF_Projection"):
            header.vlrs.remove(vlr)
        header.vlrs.append(WktCoordinateSystemVlr(systems.wkt(crs)))
    header.global_encoding.wkt = True
