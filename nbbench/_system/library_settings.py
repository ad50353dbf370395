"""Libraries' global settings that change speed or results. Reading them imports nothing."""

import contextlib
import importlib
import operator
import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

Settings = Mapping[str, Any]

# A library may read these only once, so a change to one needs a new worker.
LIBRARY_VARIABLES = (
    *("CUDA_", "CUPY_", "CUBLAS", "CUDNN_", "NVIDIA_TF32", "TORCH", "PYTORCH_", "TRITON_"),
    *("OMP_", "MKL_", "OPENBLAS_"),
)
# Of those, the ones that are recorded with a run.
_RECORDED_VARIABLES = (
    *("CUPY_TF32", "CUPY_ACCELERATORS", "NVIDIA_TF32_OVERRIDE", "CUBLAS_WORKSPACE_CONFIG"),
    *("TRITON_INTERPRET", "TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"),
)
_VARIABLE_NAME = re.compile(r"[A-Z][A-Z0-9_]+")
_COMPILER_CONFIGS = ("torch._dynamo.config", "torch._inductor.config")
# PyTorch sets the first by itself, and a worker the others.
_UNFOLLOWED_COMPILER_KEYS = ("compile_threads", "recompile_limit", "cache_size_limit")
_PLAIN = bool, int, float, str, type(None)
_jax_defaults: dict[str, Any] = {}


class _Setting(NamedTuple):
    """One of PyTorch's settings. The first of its `usual` values is the default."""

    usual: tuple[Any, ...]
    get: Callable[[Any], Any]
    put: Callable[[Any, Any], Any]
    is_per_thread: bool = False


def _put_attribute(owner: Any, path: str, value: Any) -> None:
    *parents, name = path.split(".")
    for parent in parents:
        owner = getattr(owner, parent)
    setattr(owner, name, value)


def _attribute(path: str, *usual: Any) -> tuple[str, _Setting]:
    setting = _Setting(usual, operator.attrgetter(path), lambda torch, new: _put_attribute(torch, path, new))
    return f"torch.{path}", setting


def _functions(getter: str, setter: str, *usual: Any, is_per_thread: bool = False) -> tuple[str, _Setting]:
    get, put = operator.attrgetter(getter), operator.attrgetter(setter)
    setting = _Setting(usual, lambda torch: get(torch)(), lambda torch, new: put(torch)(new), is_per_thread)
    return f"torch.{getter}()", setting


def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _autocast(device: str, usual_dtype: str) -> list[tuple[str, _Setting]]:
    enabled = _Setting(
        (False,),
        lambda torch: torch.is_autocast_enabled(device),
        lambda torch, is_on: torch.set_autocast_enabled(device, is_on),
        is_per_thread=True,
    )
    dtype = _Setting(
        (usual_dtype,),
        lambda torch: _dtype_name(torch.get_autocast_dtype(device)),
        lambda torch, name: torch.set_autocast_dtype(device, getattr(torch, name)),
        is_per_thread=True,
    )
    return [
        (f"torch.is_autocast_enabled({device!r})", enabled),
        (f"torch.get_autocast_dtype({device!r})", dtype),
    ]


def _preferred(kind: str, *usual: str) -> tuple[str, _Setting]:
    path = f"backends.cuda.preferred_{kind}_library"
    function = operator.attrgetter(path)
    setting = _Setting(
        usual, lambda torch: function(torch)().name.lower(), lambda torch, new: function(torch)(new)
    )
    return f"torch.{path}()", setting


def _stance() -> str:
    """PyTorch has no function that reads it."""
    module = sys.modules.get("torch._dynamo.eval_frame")
    return module._stance.stance if module else "default"  # noqa: SLF001


def _split_k(kind: str) -> tuple[str, _Setting]:
    """It can be set only as the second of a pair."""
    path = f"backends.cuda.matmul.allow_{kind}_reduced_precision_reduction"
    first = operator.attrgetter(path)
    setting = _Setting(
        (True,),
        operator.attrgetter(f"{path}_split_k"),
        lambda torch, new: _put_attribute(torch, path, (first(torch), new)),
    )
    return f"torch.{path}_split_k", setting


# The older names for TF32 come first, since setting one also sets the newer ones.
_TORCH: dict[str, _Setting] = dict(
    [
        _attribute("backends.cuda.matmul.allow_tf32", False),
        _functions("get_float32_matmul_precision", "set_float32_matmul_precision", "highest"),
        _attribute("backends.cudnn.allow_tf32", True),
        *(
            _attribute(f"backends.{owner}fp32_precision", "none", "ieee")
            for owner in ("", "cudnn.", "cuda.matmul.", "mkldnn.matmul.")
        ),
        *(_attribute(f"backends.cudnn.{owner}.fp32_precision", "tf32") for owner in ("conv", "rnn")),
        _attribute("backends.cuda.matmul.allow_fp16_reduced_precision_reduction", True),
        _attribute("backends.cuda.matmul.allow_bf16_reduced_precision_reduction", True),
        *map(_split_k, ("fp16", "bf16")),
        _attribute("backends.cuda.matmul.allow_fp16_accumulation", False),
        _attribute("backends.cudnn.enabled", True),
        _attribute("backends.cudnn.benchmark", False),
        _attribute("backends.cudnn.benchmark_limit", 10, None),
        _attribute("backends.cudnn.deterministic", False),
        _attribute("backends.mkldnn.enabled", True),
        *(
            _functions(f"backends.cuda.{kind}_sdp_enabled", f"backends.cuda.enable_{kind}_sdp", True)
            for kind in ("flash", "mem_efficient", "math", "cudnn")
        ),
        _functions(
            "backends.cuda.fp16_bf16_reduction_math_sdp_allowed",
            "backends.cuda.allow_fp16_bf16_reduction_math_sdp",
            False,
        ),
        _attribute("backends.mkldnn.deterministic", False),
        _functions("are_deterministic_algorithms_enabled", "use_deterministic_algorithms", False),
        _functions("is_anomaly_enabled", "set_anomaly_enabled", False),
        _functions("is_grad_enabled", "set_grad_enabled", True, is_per_thread=True),
        _functions("backends.mha.get_fastpath_enabled", "backends.mha.set_fastpath_enabled", True),
        _attribute("utils.deterministic.fill_uninitialized_memory", True),
        _functions("get_num_threads", "set_num_threads", is_per_thread=True),
        *_autocast("cuda", "float16"),
        *_autocast("cpu", "bfloat16"),
        _preferred("blas", "cublas", "default"),
        _preferred("linalg", "default"),
    ]
) | {
    "torch.is_deterministic_algorithms_warn_only_enabled()": _Setting(
        (False,),
        lambda torch: torch.is_deterministic_algorithms_warn_only_enabled(),
        lambda torch, is_on: torch.use_deterministic_algorithms(
            torch.are_deterministic_algorithms_enabled(), warn_only=is_on
        ),
    ),
    "torch.get_default_dtype()": _Setting(
        ("float32",),
        lambda torch: _dtype_name(torch.get_default_dtype()),
        lambda torch, name: torch.set_default_dtype(getattr(torch, name)),
    ),
    "torch.get_default_device()": _Setting(
        ("cpu",),
        lambda torch: torch.get_default_device().type,
        # Naming the CPU would slow every later call down.
        lambda torch, name: torch.set_default_device(None if name == "cpu" else name),
        is_per_thread=True,
    ),
    "torch.compiler.set_stance": _Setting(
        ("default",), lambda _: _stance(), lambda torch, name: torch.compiler.set_stance(name)
    ),
    "torch.set_flush_denormal": _Setting(
        (False,),
        lambda _: sys.float_info.min / 2 == 0,
        lambda torch, is_on: torch.set_flush_denormal(is_on),
        is_per_thread=True,
    ),
}


def read_settings() -> dict[str, Any]:
    """Return all settings of the libraries that this process has loaded, as plain values."""
    variables = {name: os.environ[name] for name in _RECORDED_VARIABLES if name in os.environ}
    return variables | read_quick_settings() | _changed_compiler_settings()


def read_quick_settings() -> dict[str, Any]:
    """Return only those that are quick to read."""
    torch = sys.modules.get("torch")
    values = {name: _value_of(setting, torch) for name, setting in _TORCH.items()} if torch else {}
    return {name: value for name, value in values.items() if value is not None} | _jax_settings()


def of_jax(settings: Settings) -> dict[str, Any]:
    """Pick JAX's, whose defaults JAX does not tell."""
    return {name: value for name, value in settings.items() if name.startswith("jax_")}


def variables_named(strings: Iterable[str]) -> dict[str, str | None]:
    """Return the value, or `None`, of each environment variable that one of the strings may name."""
    return {text: os.environ.get(text) for text in strings if _VARIABLE_NAME.fullmatch(text)}


def per_thread(settings: Settings) -> dict[str, Any]:
    """Pick those that only the notebook's main thread can read."""
    return {name: value for name, value in settings.items() if name in _TORCH and _TORCH[name].is_per_thread}


def unusual(settings: Settings) -> dict[str, Any]:
    """Pick those that someone has changed. A setting with no fixed default is left out."""
    without_default = {*of_jax(settings), *(name for name, setting in _TORCH.items() if not setting.usual)}
    return {
        name: value
        for name, value in settings.items()
        if name not in without_default and (name not in _TORCH or value not in _TORCH[name].usual)
    }


def changed_since(before: Settings) -> dict[str, Any]:
    """Return the settings that differ from `before`, or from their defaults where that lacks them."""
    now = read_settings()
    candidates = {name: value for name, value in now.items() if name in before} | unusual(now)
    return dict(candidates.items() - before.items())


def apply_settings(wanted: Settings) -> None:
    """Give the libraries that are loaded these settings, and for all others their defaults."""
    apply_jax_settings(wanted)
    torch = sys.modules.get("torch")
    if torch is None:
        return
    for name, setting in _TORCH.items():
        value = wanted.get(name, next(iter(setting.usual), None))
        if value is not None and _value_of(setting, torch) != value:
            with contextlib.suppress(AttributeError, TypeError):  # This version lacks it.
                setting.put(torch, value)
    for name in {*_changed_compiler_settings(), *wanted}:
        if name.startswith(_COMPILER_CONFIGS):
            package, _, key = name.partition(".config.")
            config = importlib.import_module(f"{package}.config")
            _put_attribute(config, key, wanted[name] if name in wanted else _default_of(config, key))


def put_settings(changes: Settings) -> None:
    """Set only these of PyTorch's, which is quick."""
    for name, setting in _TORCH.items() if changes else ():
        if name in changes and _value_of(setting, sys.modules["torch"]) != changes[name]:
            setting.put(sys.modules["torch"], changes[name])


def apply_jax_settings(wanted: Settings) -> None:
    """Call this as soon as JAX is imported too, since its values then count as its defaults."""
    for name, value in _jax_settings().items():
        new = wanted.get(name, _jax_defaults.setdefault(name, value))
        if new != value:
            sys.modules["jax"].config.update(name, new)


def _jax_settings() -> dict[str, Any]:
    values = getattr(getattr(sys.modules.get("jax"), "config", None), "values", {})
    return {name: value for name, value in of_jax(values).items() if type(value) in _PLAIN}


def _value_of(setting: _Setting, torch: Any) -> Any:
    try:
        return setting.get(torch)
    except (AttributeError, TypeError, RuntimeError):
        # This version lacks it, or it is an older name for TF32, which raises once a newer one is used.
        return None


def _changed_compiler_settings() -> dict[str, Any]:
    """``torch.compile`` has hundreds, and can list those that were assigned."""
    changed = {}
    for config in filter(None, map(sys.modules.get, _COMPILER_CONFIGS)):
        with contextlib.suppress(AttributeError):  # These modules are not public, and older ones differ.
            for key in re.findall(r"^\S+?\.config\.(\S+) = ", config.codegen_config(), re.MULTILINE):
                value = operator.attrgetter(key)(config)
                is_followed = isinstance(value, int | float | str) and key not in _UNFOLLOWED_COMPILER_KEYS
                if is_followed and value != _default_of(config, key):
                    changed[f"{config.__name__}.{key}"] = value
    return changed


def _default_of(config: Any, key: str) -> Any:
    return config._config[key].default  # noqa: SLF001
