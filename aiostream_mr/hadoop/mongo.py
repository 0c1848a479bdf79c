"""mongo-hadoop's way of naming a collection as the output."""

from aiostream_mr.errors import SettingsError
from aiostream_mr.hadoop import classes
from aiostream_mr.hadoop.properties import Properties
from aiostream_mr.hadoop.property_names import CLASS_PROPERTIES, COMPRESS
from aiostream_mr.urls import bare, is_mongodb

OUTPUT_URI = "mongo.output.uri"


def is_mongo_format(name: str | None) -> bool:
    return classes.find("outputformat", name or "") == classes.MONGO_FORMAT


def with_collection(output: str, properties: Properties) -> tuple[str, Properties]:
    """Return the real output, and properties that are fit for tasks and logs to see."""
    names = CLASS_PROPERTIES["outputformat"]
    named = next(filter(None, map(properties.get, names)), None)
    if is_mongo_format(named):
        output = (properties.get(OUTPUT_URI) or output).strip()
        if not is_mongodb(output):
            raise SettingsError(f"{named} needs -D {OUTPUT_URI}=mongodb://HOST/DB.COLLECTION")
    elif not is_mongodb(output):
        return output, properties
    elif named:
        raise SettingsError(f"-outputformat {named} cannot write to MongoDB")
    changed = {
        name: bare(value.strip()) for name, value in properties.items() if is_mongodb(value.strip())
    }
    # What is meant for text files must not reach the documents.
    changed |= {COMPRESS: "", "mapreduce.output.textoutputformat.separator": ""}
    return output, properties.overridden({**changed, names[0]: named or classes.MONGO_FORMAT})
