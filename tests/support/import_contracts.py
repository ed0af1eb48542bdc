"""Two contract types for import-linter. pyproject.toml configures them."""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, fields, output
from importlinter.contracts.forbidden import ForbiddenContract


class ForbiddenQtModulesContract(ForbiddenContract):
    """A forbidden contract whose `forbidden_modules` are PySide6 submodules, such as QtWidgets.

    The graph has one node for all of PySide6, so the submodule is read from the import statement.
    """

    def check(self, graph, verbose):
        for importer in graph.find_modules_that_directly_import("PySide6"):
            for details in graph.get_import_details(importer=importer, imported="PySide6"):
                for qt_module in map(str, self.forbidden_modules):
                    if qt_module in details["line_contents"]:
                        graph.add_import(**details | {"imported": qt_module})
        return super().check(graph, verbose)


class AcyclicModulesContract(Contract):
    """Forbids a cycle between modules of `package`. Its subpackages may import each other."""

    package = fields.StringField()

    def check(self, graph, verbose):
        imports = {
            module: graph.find_modules_directly_imported_by(module)
            for module in graph.find_descendants(self.package)
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1][::-1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["cycle"]))
