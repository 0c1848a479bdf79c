"""Picks the kind of store for a URL."""

from aiostream_mr.storage.remote import Store
from aiostream_mr.storage.services.azure import AzureStore
from aiostream_mr.storage.services.hdfs import HdfsStore
from aiostream_mr.storage.services.s3 import S3Store
from aiostream_mr.storage.services.web import WebStore
from aiostream_mr.urls import is_azure, is_s3, is_web, links


def store_for(url: str, fresh: bool = False) -> Store:
    if len(links(url)) > 1:  # A wrapper has only the common calls.
        return Store(url, fresh)
    if is_s3(url):
        return S3Store(url)
    if is_azure(url):
        return AzureStore(url)
    if is_web(url):
        return WebStore(url)
    return HdfsStore(url) if url.lower().startswith("hdfs://") else Store(url)
