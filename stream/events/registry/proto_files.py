"""A registry's .proto files as descriptors. It may give each compiled, or as source text."""

import re
import subprocess
import sys
from base64 import b64decode
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet

_BASE64 = re.compile(r"[\w+/]+=*")
_IMPORT = re.compile(r"""\bimport\s+(?:public\s+|weak\s+)?["']([^"']+)["']""")
_SECONDS_TO_COMPILE = 60
# Imported here, so that a lacking extra is not taken for a bad schema.
_COMPILER = f"{import_module('grpc_tools').__name__}.protoc"


def descriptors(texts: dict[str, str]) -> list[FileDescriptorProto]:
    """The files in their order, each after the built-in ones that it imports."""
    files: dict[str, FileDescriptorProto] = {}
    for name, text in texts.items():
        if _BASE64.fullmatch(text):
            file = FileDescriptorProto.FromString(b64decode(text))
            _add_built_in(list(file.dependency), files)
        else:
            _add_built_in(_IMPORT.findall(text), files)
            file = _compiled(text, files)
        file.name = name
        files[name] = file
    return list(files.values())


def _add_built_in(names: list[str], files: dict[str, FileDescriptorProto]) -> None:
    """A registry lists no reference for Google's files, or for Confluent's."""
    for name in names:
        if name not in files and (file := _built_in(name)):
            _add_built_in(list(file.dependency), files)
            files[name] = file


def _built_in(name: str) -> FileDescriptorProto | None:
    if re.fullmatch(r"google/(protobuf|type)/\w+\.proto", name):
        module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
        return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
    if name == "confluent/type/decimal.proto":
        file = FileDescriptorProto(name=name, package="confluent.type")
        number = file.message_type.add(name="Decimal")
        number.field.add(name="value", number=1, type="TYPE_BYTES")
        number.field.add(name="scale", number=3, type="TYPE_INT32")
        return file
    return _annotations() if name == "confluent/meta.proto" else None


def _annotations() -> FileDescriptorProto:
    """The options that Kafka Connect puts on fields. They say nothing that we use."""
    file = FileDescriptorProto(name="confluent/meta.proto", package="confluent")
    file.dependency.append("google/protobuf/descriptor.proto")
    pair, meta = file.message_type.add(name="Pair"), file.message_type.add(name="Meta")
    pair.field.add(name="key", number=1, type="TYPE_STRING")
    pair.field.add(name="value", number=2, type="TYPE_STRING")
    meta.field.add(name="doc", number=1, type="TYPE_STRING")
    meta.field.add(name="params", number=2, type_name="Pair", label="LABEL_REPEATED")
    meta.field.add(name="tags", number=3, type="TYPE_STRING", label="LABEL_REPEATED")
    for place in "file", "message", "field", "enum", "enum_value":
        options = f".google.protobuf.{place.title().replace('_', '')}Options"
        file.extension.add(name=f"{place}_meta", number=1088, type_name="Meta", extendee=options)
    return file


def _compiled(text: str, imported: dict[str, FileDescriptorProto]) -> FileDescriptorProto:
    with TemporaryDirectory() as folder:
        Path(folder, "(schema)").write_text(text, "utf-8")
        Path(folder, "in").write_bytes(
            FileDescriptorSet(file=imported.values()).SerializeToString()
        )
        arguments = "-I.", "--descriptor_set_in=in", "--descriptor_set_out=out", "(schema)"
        # In a process of its own, as it can report a fault only on standard error.
        done = subprocess.run(
            [sys.executable, "-m", _COMPILER, *arguments],
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=_SECONDS_TO_COMPILE,
        )
        if done.returncode:
            raise ValueError(done.stderr.partition("\n")[0].rstrip("."))
        return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]
