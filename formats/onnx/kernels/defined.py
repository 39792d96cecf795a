"""Ops whose meaning is written elsewhere: in graph ops, or in ONNX's own function for them."""

from __future__ import annotations

from dataclasses import replace

from .table import VETTED, Attributes, Entry, Strings, Via

_FIRST, _ALL = slice(1), slice(None)


def _enter(
    via: Via, kinds: str, names: str = "", moves: slice | None = None, **values: tuple[object, ...]
) -> None:
    attributes = dict.fromkeys(names.split(), ()) | values
    VETTED.update(dict.fromkeys(kinds.split(), Entry(via, attributes, False, moves)))


def _imported(
    kinds: str, names: str = "", moves: slice | None = None, **values: tuple[object, ...]
) -> None:
    _enter(Via.IMPORTER, kinds, names, moves, **values)


def _defined(kinds: str, names: str = "", **values: tuple[object, ...]) -> None:
    _enter(Via.DEFINITION, kinds, names, None, **values)


def _microsoft(kinds: str, names: str = "", **values: tuple[object, ...]) -> None:
    _imported(" ".join(f"com.microsoft::{kind}" for kind in kinds.split()), names, None, **values)


def _without(kind: str, inputs: slice, outputs: slice = slice(0)) -> None:
    """Refuse a node of ONNX Runtime's that has any of these inputs or outputs."""

    def refuses(_: Attributes, given: Strings, made: Strings) -> str | None:
        name = next(filter(None, [*given[inputs], *made[outputs]]), None)
        return name and f"it has '{name}', which is optional"

    key = f"com.microsoft::{kind}"
    VETTED[key] = replace(VETTED[key], refuses=refuses)


_imported("Abs Add Ceil Cos Div Exp Floor Log Max Mean Min Mul Neg Pow Reciprocal Round Sign")
_imported("Sin Sqrt Sub Sum MatMul And Or Xor Not Greater GreaterOrEqual Less LessOrEqual IsNaN")
_imported("HardSwish Mish PRelu Relu Sigmoid Softplus Tanh GlobalAveragePool GlobalMaxPool")
_imported("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Log1p")
_imported("BitwiseAnd BitwiseOr BitwiseXor BitwiseNot DynamicQuantizeLinear MatMulInteger")
_imported("BitShift", direction=("LEFT", "RIGHT"))
_imported("Clip", "min max")
_imported("Shrink", "bias lambd")
_imported("Hardmax", "axis")
_imported("GlobalLpPool", "p")
_imported("LpNormalization", "axis", p=(1, 2))
_imported("MeanVarianceNormalization", "axes epsilon")
_imported("LayerNormalization", "axis epsilon", stash_type=(1,))
_imported("SimplifiedLayerNormalization", "axis epsilon stash_type")
_imported("Mod", "fmod")
_imported("IsInf", "detect_negative detect_positive")
_imported("Elu LeakyRelu", "alpha")
_imported("HardSigmoid", "alpha beta")
_imported("Selu", "alpha gamma")
_imported("Gelu", approximate=("none", "tanh"))
_imported("Softmax LogSoftmax", "axis")
_imported("InstanceNormalization", "epsilon")
_imported("LRN", "alpha beta bias size")
_imported("ArgMax ArgMin", "axis keepdims select_last_index")
_imported("CumSum CumProd", "exclusive reverse")
_imported("TopK", "axis k largest sorted")
_imported(
    "ReduceL1 ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
    " ReduceLogSum ReduceLogSumExp",
    "axes keepdims noop_with_empty_axes",
)

_imported("Concat", "axis", _ALL)
_imported("Where", "", slice(1, 3))
_imported("Expand Tile", "", _FIRST)
_imported("Flatten Gather GatherElements", "axis", _FIRST)
_imported("GatherND", "batch_dims", _FIRST)
_imported("Reshape", "allowzero", _FIRST)
_imported("Unsqueeze", "axes", _FIRST)
_imported("Transpose", "perm", _FIRST)
_imported("Trilu", "upper", _FIRST)
_imported("Split", "axis num_outputs split", _FIRST)
_imported(
    "GridSample",
    "align_corners",
    mode=("linear", "bilinear", "nearest", "cubic", "bicubic"),
    padding_mode=("zeros", "border", "reflection"),
)
_imported("ReverseSequence", "", _FIRST, batch_axis=(0, 1), time_axis=(0, 1))
_imported("TensorScatter", "axis", slice(2), mode=("linear", "circular"))
_imported("DepthToSpace SpaceToDepth", "blocksize", _FIRST, mode=("DCR", "CRD"))

_microsoft("QLinearAdd QLinearMul QLinearSigmoid")
_microsoft("QLinearLeakyRelu", "alpha")
_microsoft("QLinearConcat", "axis")
_microsoft("QLinearSoftmax", "axis", opset=tuple(range(13, 30)))
_microsoft("QLinearGlobalAveragePool", "channels_last")
_microsoft(
    "QLinearAveragePool",
    "channels_last count_include_pad kernel_shape pads strides",
    auto_pad=("NOTSET", "VALID"),
    ceil_mode=(0,),
)
_microsoft("QGemm", "alpha transA transB")
_microsoft("QLinearConv", "auto_pad channels_last dilations group kernel_shape pads strides")
_microsoft("NhwcMaxPool", "ceil_mode dilations kernel_shape pads strides", auto_pad=("NOTSET",))
_microsoft("QLinearWhere GatherND ExpandDims MatMulInteger16")
_microsoft("Trilu", "upper")
VETTED["com.microsoft::GridSample"] = VETTED["GridSample"]
_microsoft(
    "DynamicQuantizeLSTM",
    "activation_alpha activation_beta activations clip direction hidden_size input_forget",
)
_imported("Affine ScaledTanh ParametricSoftplus", "alpha beta")
_imported("Scale", "scale")
_imported("ImageScaler", "bias scale")
_imported("Crop", "border scale")

_microsoft("Gelu BiasGelu FastGelu DynamicQuantizeMatMul MatMulIntegerToFloat")
_microsoft("QuickGelu", "alpha")
_microsoft("SkipLayerNormalization SkipSimplifiedLayerNormalization", "epsilon")
_microsoft("EmbedLayerNormalization QEmbedLayerNormalization", "epsilon mask_index_type")
_microsoft("FusedMatMul TransposeMatMul", "alpha transA transB transBatchA transBatchB")
_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "LeakyRelu", "HardSigmoid", "HardSwish", "Clip")
_microsoft(
    "FusedConv",
    "activation_params auto_pad dilations group kernel_shape pads strides",
    activation=_ACTIVATIONS,
)
_microsoft(
    "FusedGemm",
    "activation_alpha activation_beta activation_gamma alpha beta transA transB",
    activation=(*_ACTIVATIONS, "Elu", "Selu", "Softplus"),
)
_microsoft(
    "RotaryEmbedding",
    "interleaved num_heads rotary_embedding_dim",
    is_packed_batching=(0,),
    scale=(1.0,),
)
_microsoft("DequantizeLinear", "axis")
_microsoft("MatMulBnb4", "K N block_size training_mode", quant_type=(0, 1), transB=(1,))
_microsoft("MatMulNBits", "K N accuracy_level block_size", bits=(2, 4, 8), weight_prepacked=(0,))
_microsoft("GatherBlockQuantized", "block_size gather_axis quantize_axis", bits=(2, 4, 8))
_microsoft("MultiHeadAttention", "mask_filter_value num_heads scale unidirectional")
_microsoft(
    "Attention QAttention",
    "mask_filter_value num_heads qkv_hidden_sizes rotary_embedding_dim scale unidirectional",
    do_rotary=(0,),
    past_present_share_buffer=(0,),
)
_microsoft(
    "GroupQueryAttention",
    "causal do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale"
    " smooth_softmax softcap",
    qk_output=(0,),
)
_without("MatMulNBits", slice(4, 5))
_without("Attention", slice(6, None))
_without("MultiHeadAttention", slice(8, None), slice(3, None))
_without("GroupQueryAttention", slice(12, None), slice(3, None))

_defined("Softsign")
_defined("Celu Swish SwiGLU ThresholdedRelu", "alpha")
_defined("GeGLU", approximate=("none", "tanh"))
_defined("LogCumSumExp", "axis")
_defined("AffineGrid", "align_corners")
_defined("CenterCropPad", "axes")
_defined("BlackmanWindow HannWindow", "output_datatype periodic")
_defined("HammingWindow", "alpha beta output_datatype periodic")
_defined(
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    "ignore_index",
    reduction=("none", "sum", "mean"),
)
_defined("RMSNormalization", "axis epsilon stash_type")
_defined("RotaryEmbedding", "interleaved num_heads rotary_embedding_dim")
_defined(
    "Attention",
    "is_causal kv_num_heads q_num_heads scale softcap softmax_precision"
    " left_window_size right_window_size",
    qk_matmul_output_mode=(0, 1, 2, 3),
)
_defined("ai.onnx.preview::FlexAttention", "prob_mod scale score_mod softmax_precision")
_defined(
    "LinearAttention",
    "chunk_size kv_num_heads q_num_heads v_num_heads scale",
    update_rule=("linear", "gated", "delta", "gated_delta"),
)
_defined("CausalConvWithState", "dilation", activation=("none", "silu", "swish"))
_defined("GroupedMatMul", "transB")
_defined("Pack", "axis bits group_size output_type radix")
_defined("Unpack", "axis bits group_size radix")
