"""The contracts of qonnx's, FINN's and finn-plus's transformations, and of the standard steps.

A transformation that is not listed may change nothing. One that runs others has their words too.
"""

from functools import lru_cache

from leeboard.invariants.contract import Contract

_TRANSFORMATIONS = {
    # They rename tensors, or put a new tensor in the place of an input or output.
    "io-names": """
        GiveRandomTensorNames GiveReadableTensorNames GiveUniqueTensorNames InsertIdentity
        InsertIdentityOnAllTopLevelIO
    """,
    # FINN gives no layout to the streams that it adds.
    "io-names layouts": """
        ApplySimulatedFIFOSizes BuildSimulation InsertAndSetFIFODepths InsertHook InsertIODMA
        InsertTLastMarker SplitLargeFIFOs
    """,
    # They set datatypes, or end by inferring them again.
    "datatypes": """
        AbsorbConsecutiveTransposes AbsorbMultiThresholdIntoScaledDotProductAttention
        AbsorbTransposeIntoFlatten AbsorbTransposeIntoResize InferBinaryMatrixVectorActivation
        InferConcatLayer InferConvInpGen InferCrop InferDataTypes InferDuplicateStreamsLayer
        InferFMPadding InferLabelSelectLayer InferLayerNorm InferLookupLayer InferPad1DLayer
        InferPool InferPoolFromReduce InferQuantizedMatrixVectorActivation InferReplicateStream
        InferReshape InferScaledDotProductAttention InferSelectTokenLayer InferShuffle
        InferSplitLayer InferSqueeze InferStreamingMaxPool InferUnsqueeze InferAddStreamsLayer
        InferVectorVectorActivation InferWhereLayer InferStreamingEltwise
        InferChannelwiseLinearLayer InferElementwiseBinaryOperation InferReLUAsElementwiseMax
        MinimizeAccumulatorWidth MinimizeWeightBitWidth MoveMergeMultiHeadsPastMultiThreshold
        RoundAndClipThresholds ConvertSignToThres
    """,
    "layouts": """
        ConvertToChannelsLastAndClean InsertDWC InsertFIFO RemoveShallowFIFOs
        InferDataLayouts ChangeDataLayoutQuantAvgPool2d MakeMaxPoolNHWC MakeScaleResizeNHWC
        MoveTransposePastJoinConcat MoveTransposePastScalarMul MoveTransposePastEltwise
        InsertChannelsLastDomainsAndTrafos MoveChanFirstDownstream MoveChanLastUpstream
        AbsorbChanFirstIntoMatMul RemoveConsecutiveChanFirstAndChanLastTrafos
    """,
    "datatypes layouts": """
        AbsorbTransposeIntoMultiThreshold MoveFlattenPastAffine MoveIdenticalOpPastJoinOp
    """,
    "folding": "ApplyConfig SetFolding SpecializeLayers",
    "datatypes folding": "InferInnerOuterShuffles ShuffleDecomposition",
    # They reorder float arithmetic.
    "rounding": """
        Absorb1BitMulIntoConv Absorb1BitMulIntoMatMul AbsorbAddIntoMultiThreshold
        AbsorbElementwiseOpsIntoRequant AbsorbMulIntoMultiThreshold BatchNormToAffine
        ConvertDivToMul ExtractBiasFromConv ExtractNormScaleBias ExtractQuantScaleZeroPt
        GemmToMatMul InferPixelPaddingDeconv InferRequantLayer LowerConvsToMatMul MoveAddPastConv
        MoveLinearPastEltwiseAdd MoveScalarAddPastMatMul MoveScalarMulPastConv
        MoveScalarMulPastConvTranspose MoveScalarMulPastMatMul QCDQToQuant QuantToQCDQ
        ResizeConvolutionToDeconvolution SubPixelToDeconvolution
    """,
    "rounding datatypes": """
        AbsorbScalarBiasIntoMultiThreshold AbsorbSignBiasIntoMultiThreshold
        AvgPoolAndTruncToQuantAvgPool AvgPoolAndTruncv1ToQuantAvgPool
        AvgPoolAndTruncv2ToQuantAvgPool CollapseRepeatedOp ConvertBipolarMatMulToXnorPopcount
        ConvertQONNXtoFINN ConvertQuantActToMultiThreshold ExtractMultiThresholdScaleBias
        FactorOutMulSignMagnitude FoldQuantWeights InferGlobalAccPoolLayer MoveAddPastJoinAdd
        MoveAddPastMatMul MoveAddPastMul MoveAffinePastJoinConcat MoveChannelwiseLinearPastFork
        MoveConstMulPastJoinMul MoveMulPastAdd MoveMulPastDWConv MoveMulPastJoinAdd
        MoveMulPastJoinMul MoveMulPastMaxPool MoveScalarLinearPastFork
        MoveScalarLinearPastInvariants MoveScalarLinearPastSplit MoveScalesPastIm2Col
    """,
    # TopK's indices are kept, but its values lose their scale.
    "datatypes values": "AbsorbScalarMulAddIntoTopK FixedPointQuantizeParams "
    "FixedPointQuantizeParamsFromDict",
    "io-names datatypes": "ComposedTransformation",
    "io-names datatypes rounding": "Streamline",
    "values": "ApplyMasks InferPWPolyFLayer PropagateMasks QuantizeGraph",
    "interface": "ChangeBatchSize ExposeIntermediateTensorsLambda ExternalizeParams",
    "interface precision": "DoubleToSingleFloat",
    "interface layouts": "Change3DTo4DTensors MakeInputChannelsLast",
    "interface layouts datatypes": "Squeeze",
    "interface values": "InsertTopK PruneChannels RemoveMaskedChannels",
    "io-names values datatypes layouts": "MergeONNXModels",
    # Their result is another graph: a union of two, or a parent whose work lies in other files.
    "interface io-names values datatypes layouts": """
        CollapseModels CombineInputsChannelwise CombineOutputsChannelwise
        MultiDNNWrapperExposeIO VitisBuild ZynqBuild
    """,
}

PARTITION_STEP = "step_create_dataflow_partition"

# In the order of a default build; the steps that only some forks have stand where they run them.
_STEPS = {
    "step_passes_frontend": "io-names datatypes layouts rounding precision",
    "step_qonnx_to_finn": "io-names datatypes rounding",
    "step_tidy_up": "io-names datatypes",
    "step_streamline": "io-names datatypes layouts rounding precision",
    "step_convert_to_hw": "io-names datatypes layouts rounding precision",
    "step_convert_to_hls": "io-names datatypes layouts rounding precision",
    "step_minimize_bit_width_datatype_only": "datatypes",
    "step_minimize_bit_width_initial": "datatypes",
    PARTITION_STEP: "io-names interface values",
    "step_loop_rolling": "io-names datatypes layouts",
    "step_specialize_layers": "datatypes folding",
    "step_target_fps_parallelization": "folding",
    "step_apply_folding_config": "folding",
    "step_minimize_bit_width": "datatypes",
    "step_transpose_decomposition": "datatypes folding",
    "step_generate_estimate_reports": "",
    "step_assign_ddr_weight_offsets": "",
    "step_generate_hardware": "io-names layouts",
    "step_hw_codegen": "",
    "step_hls_codegen": "",
    "step_hw_ipgen": "",
    "step_hls_ipgen": "",
    "step_set_fifo_depths": "io-names layouts",
    "step_prepare_nodecontainer": "",
    "step_create_stitched_ip": "",
    "step_measure_rtlsim_performance": "",
    "step_out_of_context_synthesis": "",
    "step_vivado_power_estimation": "",
    "step_prepare_synthesis": "io-names interface values datatypes layouts",
    "step_synthesize_bitfile": "io-names interface values datatypes layouts",
    "step_make_driver": "",
    "step_make_pynq_driver": "",
    "step_deployment_package": "",
}
STANDARD_STEPS = tuple(_STEPS)

# They know nothing of QONNX's annotations, and all of them fuse float arithmetic.
_LIBRARIES = ("onnx_ir", "onnxscript", "onnxslim", "onnxoptimizer", "onnxruntime", "onnxsim")
_LIBRARY_PASSES = {
    "quantisation": "quantize_dynamic quantize_static",
    # On a CPU it computes float16 ops in float32.
    "precision": "ORT_ENABLE_BASIC ORT_ENABLE_EXTENDED ORT_ENABLE_ALL quant_pre_process",
    "io-names": "NameFixPass OutputFixPass rename_input_output",
    "interface": "rewrite_input_dtype",
}


def transformation_contract(transformation: object) -> Contract:
    """What a transformation may change: the words of its class and of those it derives from."""
    kind: type = type(transformation)
    contract = _class_contract(kind)
    return contract | Contract.of("interface") if _moves_input(transformation) else contract


def library_contract(module: str, name: str) -> Contract:
    """What a pass that another ONNX library defines in `module` may change."""
    if module.partition(".")[0] not in _LIBRARIES:
        return Contract()
    own = [words for words, names in _LIBRARY_PASSES.items() if name in names.split()]
    return Contract.of("datatypes", "layouts", "rounding", *" ".join(own).split())


def step_contract(name: str) -> Contract | None:
    """What a standard step may change; None for any other name."""
    return Contract.of(_STEPS[name].split()) if name in _STEPS else None


@lru_cache(maxsize=1024)
def _class_contract(kind: type) -> Contract:
    own = {base.__name__ for base in kind.__mro__}
    return Contract.of(
        *(words.split() for words, names in _TRANSFORMATIONS.items() if own & set(names.split()))
    )


def _moves_input(transformation: object) -> bool:
    """Two of qonnx's transformations change the input's type only with certain arguments."""
    if type(transformation).__name__ == "MergeONNXModels":
        graph = getattr(getattr(transformation, "pre_model", None), "graph", None)
        return graph is None or [i.type for i in graph.input] != [o.type for o in graph.output]
    return bool(getattr(transformation, "_make_input_channels_last", False))
