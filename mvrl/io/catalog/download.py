"""The files of the catalog: where each comes from, and how it is downloaded and verified."""

import gzip
import hashlib
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from mvrl.core.atomic import atomic_file
from mvrl.core.checks import InputWarning

Content = TypeVar("Content")


class Source(NamedTuple):
    """A pinned address and the SHA-256 of its content, or None where that is not known."""

    url: str
    sha256: str | None
    hash_unpacked: bool = False  # mirrors differ in their gzip wrappers, but not in what is inside
    known_copies: Mapping[str, str] = {}  # what each of the other versions in use is, by its SHA-256


def read_file(data_dir: Path, name: str, reader: Callable[[Path], Content]) -> Content:
    """Apply `reader` to the catalog's file `name`, which is downloaded if need be and verified every time."""
    source, path = SOURCES[name], data_dir / name
    if not path.exists():
        _download(source, path, reader)
    try:
        remark = _verify(source, path)
        content = reader(path)
    except MemoryError:
        raise
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise ValueError(
            f"Cannot read {path} ({error}). Delete it to download it again, or read your own data with dataset=files."
        ) from error
    if remark:
        warnings.warn(f"{name} is {remark}.", InputWarning, stacklevel=2)
    return content


def _download(source: Source, path: Path, reader: Callable[[Path], object]) -> None:
    import pooch

    try:
        with atomic_file(path) as partial:
            pooch.HTTPDownloader(progressbar=True, chunk_size=1 << 16)(source.url, str(partial), None)
            if _verify(source, partial):
                reader(partial)
    except Exception as error:
        with suppress(OSError):
            path.parent.rmdir()  # only if it is empty
        raise ValueError(
            f"Could not download {source.url} ({error}). Put the file at {path} by hand, or choose another data_dir."
        ) from error


def _verify(source: Source, path: Path) -> str:
    """Nothing for the published file, and what it is for any other that may be used."""
    with gzip.open(path) if source.hash_unpacked else path.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    if digest == source.sha256:
        return ""
    if digest in source.known_copies:
        return source.known_copies[digest]
    if source.sha256 is None:
        return "unverified, since the published file's checksum is not known"
    raise ValueError("its SHA-256 checksum is not the published file's")


_GITHUB = "https://raw.githubusercontent.com"
_UEHARA = f"{_GITHUB}/UeharaSetsuYu/Multi-view-Datasets/03e5a826bd0659e1e5dab71864c81b589fe12f05"
_NEWS = f"{_GITHUB}/haverford-cs/cs360-project-zainab-elia-faryal/a7f1f8f1dbff40bf9d63eb260a99d52487ae1810"
_KONG = f"{_GITHUB}/zskong/Multi-view-data/7e06a445cc6867cf1c6574b0d49e461eceac404a/Algorithm/large-scale"

# Where the files of each folder under `data_dir` are published, under the same names.
_ADDRESSES = {
    **dict.fromkeys(["course", "100leaves", "citeseer", "msrc_v1"], _UEHARA),
    "ads": f"{_GITHUB}/AbdelkaderBerrouachedi/internet-ads-dataset/6f694be39c7f5ceef85435dab94e7232c6170ab2/data",
    "fox": f"{_NEWS}/FOX",
    "cnn": f"{_NEWS}/CNN",
    "handwritten": f"{_KONG}/12.AIMC(22MM)/Code-for-AIMC-master-main/0-dataset",
    "3sources": f"{_KONG}/10.FMVACC(22NIPS)/NeurIPS22-FMVACC-main/datasets",
    "bbcsport": f"{_GITHUB}/cshaowang/gmc/bceab2fe2c3c9aab0d5bf2dcce2ee255a53560c9/Dataset",
    "mnist": "https://ossci-datasets.s3.amazonaws.com/mnist",
}
_CHECKSUMS = {
    "course/WebKB.mat": "172ddd8d02c324290506bcc58b44526b82cc4d5c10eeaa2f0617ff8c2e89e2e3",
    "ads/ad-dataset.zip": "ec24f1b9285079146dad6af5edb1f9c1bde3811576cc53368e60708d2165e47c",
    "fox/FOX_ImageFeatureNormalizedMat.mat": "9805ec603623b152b5bb8f9ab2b3194e6608f3266be26a8024f655acc4ac2140",
    "fox/FOX_TFIDF_Normalized.mat": "7d5702152e402e8f910bf63123f6a60274fc54637d6b302484403967566678f5",
    "fox/FOX_LabelMat.mat": "b45ede4fb26af8d9662cfaf469912437f4fb2ccf5087bc9148bbcab5055a8bfc",
    "fox/WordCnt.txt": "298a3565021109b373fd39f8cde51cfb3b04ed7cb7eadaf8e29cbfb7c78580ee",
    "cnn/CNN_ImageFeatureNormalizedMat.mat": None,
    "cnn/CNN_TFIDF_Normalized.mat": "aa6bf7b6358ad866b7ad7e7dfe376a1e4b999d2d0da7f264b14c964b0c6541b5",
    "cnn/CNN_LabelMat.mat": "468bb8d18e8ac368296180a08d47c98a5862a80836f031cf7f75524be8a13de5",
    "cnn/WordCnt.txt": "9ba1e446874dee2eedf7d0420ad140127f6c3d5a714862efd676f3b71e23ab4b",
    "handwritten/Handwritten_fea.mat": "3c11a61dcdcd69277672c05abb71273279c3dd2ceafabc8e49d0e4c21d7411b1",
    "3sources/3-sources.mat": "872817551267b07e3ff37e7efedf792027d094e4fc386f93202ec6dba3e064c8",
    "bbcsport/BBCSport.mat": "73d5afadcc4d32f35ce85174af900a9ddb227e383ee163a192b4ee9f6c3d74fe",
    "100leaves/100Leaves.mat": "001dd0cb9d677fa9efdac68342d8be7b487ce82a897197839a52970b78a83189",
    "citeseer/CiteSeer.mat": "36808ee290d157afbaf30b0a056ba857c364be954892badb0e4952476bcdc160",
    "msrc_v1/MSRC_v1.mat": "38d89aa41ae984f0b026f4baa8b5dcb7c569c471e2fb42b73a0f6743398e9103",
    "mnist/train-images-idx3-ubyte.gz": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "mnist/train-labels-idx1-ubyte.gz": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    "mnist/t10k-images-idx3-ubyte.gz": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "mnist/t10k-labels-idx1-ubyte.gz": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
_KNOWN_COPIES = {
    "cnn/CNN_ImageFeatureNormalizedMat.mat": {
        "ecf4d09b8260c2c14102fa65ae115868a07a5ae32d103e3bb72a21376a2c5d6a": "a rebuilt copy with 740 of the "
        "published 996 image columns, without the HSV histogram. The figures in mvrl's manual come from it"
    }
}


def _source(name: str) -> Source:
    folder, file = name.split("/")
    return Source(f"{_ADDRESSES[folder]}/{file}", _CHECKSUMS[name], file.endswith(".gz"), _KNOWN_COPIES.get(name, {}))


SOURCES = {name: _source(name) for name in _CHECKSUMS}
