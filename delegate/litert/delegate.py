"""A GpuDelegate that LiteRT's own `Interpreter` accepts too."""

import warnings
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

from ...core.errors import ArgumentError, GlinferError, ModelError
from ...interpreter.interpreter import Interpreter
from ...native import ffi, lib
from ..runtime.gpu_delegate import GpuDelegate
from .abi import address_of, execution_plan
from .fingerprints import ExpectedModel
from .node import Node
from .support import entries_of, tied_by_variables, why_declined

#: By the address of their `TfLiteDelegate`. A handle in that struct would be a cycle, and delay freeing GL objects.
_DELEGATES: WeakValueDictionary[int, "LiteRtDelegate"] = WeakValueDictionary()


class LiteRtDelegate(GpuDelegate):
    """Runs the model in a glinfer `Interpreter` of its own, behind one LiteRT node for each subgraph."""

    def __init__(self, content: bytes | None, **options: Any) -> None:
        super().__init__(**options)
        self._content = content
        self._struct = ffi.new(
            "TfLiteDelegate *", {"Prepare": _on_offer, "flags": lib.kTfLiteDelegateFlagsAllowDynamicTensors}
        )
        #: The subgraphs that are to be taken, by their indices.
        self._nodes: dict[int, Node] = {}
        #: The index of the subgraph behind each of LiteRT's contexts.
        self._indices: dict[int, int] = {}
        _DELEGATES[address_of(self._struct)] = self

    def _get_native_delegate_pointer(self) -> int:
        """LiteRT's `Interpreter` calls this once, as it is made."""
        if self._content is None:
            raise ArgumentError("LiteRT shows a delegate no file, so pass model=, a path or bytes, to load_delegate")
        for what, reason in self._choose_subgraphs(self._content).items():
            warnings.warn(f"glinfer leaves {what} to LiteRT: {reason}", RuntimeWarning, stacklevel=3)
        return address_of(self._struct)

    def _choose_subgraphs(self, content: bytes) -> dict[str, str]:
        """Gives what is declined, with the reasons."""
        try:
            net = Interpreter(model_content=content, experimental_delegates=[self])
        except ModelError as error:
            return {"the model": str(error)}
        entries = entries_of(net.model)
        reasons = {i: reason for i in entries if (reason := why_declined(i, net.subgraph(i), self._attached))}
        for index in tied_by_variables(net.model, set(entries) - reasons.keys()):
            reasons[index] = "it may share resource variables with another subgraph that LiteRT runs"
        self._nodes = {index: Node(net.subgraph(index)) for index in entries if index not in reasons}
        self._expected = ExpectedModel(content)
        return {f"subgraph {index}": reason for index, reason in reasons.items()}

    def _take(self, context: Any) -> None:
        """LiteRT offers every subgraph in turn. After a resize it may undo all delegation, and offer one again."""
        if not self._nodes:
            return
        if (address := address_of(context)) not in self._indices:
            self._indices[address] = self._expected.find_subgraph(context)
        if self._indices[address] in self._nodes:
            nodes = execution_plan(context)
            if context.ReplaceNodeSubsetsWithDelegateKernels(context, _REGISTRATION[0], nodes, self._struct):
                raise ModelError("LiteRT could not replace the subgraph's ops")
            if (count := execution_plan(context).size) > 1:  # each would run the whole subgraph
                raise ArgumentError(
                    f"expected one node for the subgraph, but LiteRT made {count}: "
                    "turn off experimental_preserve_all_tensors and experimental_disable_delegate_node_fusion"
                )

    def _node(self, context: Any) -> Node:
        self._check_open()
        return self._nodes[self._indices[address_of(context)]]


def _status_of(context: Any, delegate: Any, action: Callable[[LiteRtDelegate], None]) -> int:
    """No exception can pass through LiteRT, so its text becomes that of the RuntimeError which LiteRT raises."""
    try:
        action(_DELEGATES[address_of(delegate)])
    except BaseException as error:
        text = str(error) if isinstance(error, GlinferError) else repr(error)
        context.ReportError(context, b"glinfer: %s\n", ffi.new("char[]", text.encode(errors="replace")))
        return int(lib.kTfLiteError)
    return int(lib.kTfLiteOk)


def _offer(context: Any, delegate: Any) -> int:
    return _status_of(context, delegate, lambda found: found._take(context))


def _prepare(context: Any, node: Any) -> int:
    return _status_of(context, node.delegate, lambda found: found._node(context).prepare(context))


def _invoke(context: Any, node: Any) -> int:
    return _status_of(context, node.delegate, lambda found: found._node(context).invoke(context))


_on_offer = ffi.callback("TfLiteStatus(TfLiteContext *, TfLiteDelegate *)", _offer, lib.kTfLiteError)
_on_prepare = ffi.callback("TfLiteStatus(TfLiteContext *, TfLiteNode *)", _prepare, lib.kTfLiteError)
_on_invoke = ffi.callback("TfLiteStatus(TfLiteContext *, TfLiteNode *)", _invoke, lib.kTfLiteError)
_NAME = ffi.new("char[]", b"glinfer")
# It has no `free`, because LiteRT may destroy its nodes while Python shuts down, when no callback could run.
_REGISTRATION = ffi.new(
    "TfLiteRegistration *", {"prepare": _on_prepare, "invoke": _on_invoke, "custom_name": _NAME, "version": 1}
)
