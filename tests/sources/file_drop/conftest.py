import pytest

from tests.support.site import tenant


@pytest.fixture(scope="session")
def new_dropbox(new_site):
    """A workspace whose `drop` leaves a file for acme, and whose `load` also runs the pipeline."""

    def make(settings="", more="", **options):
        site = new_site(tenant(source="file_drop", settings=settings) + more, **options)
        site.dropbox = site.root / "data/dropbox/acme"

        def drop(name, content):
            (path := site.dropbox / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            return path

        def load(files):
            for name, content in files.items():
                drop(name, content)
            return site.run("file_drop")

        site.drop, site.load = drop, load
        return site

    return make
