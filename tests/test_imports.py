"""No module leads back to itself. Imports in functions and under TYPE_CHECKING count too."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import aiostream_mr


def imports_by_module():
    graph = grimp.build_graph("aiostream_mr", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    top = Path(aiostream_mr.__file__).parent
    for path in top.rglob("*.py"):
        name = ".".join(path.relative_to(top.parent).with_suffix("").parts)
        # A name that is finished at run time may be that of any module that starts the same way.
        for start in re.findall(r'import_module\(\s*f?"(aiostream_mr[\w.]*)', path.read_text()):
            imports[name.removesuffix(".__init__")] |= {m for m in imports if m.startswith(start)}
    return imports


def test_there_are_no_import_circles():
    TopologicalSorter(imports_by_module()).prepare()  # Its CycleError lists the modules.
