"""SAM 2 checkpoints in the `sam2` package's own names: Meta's, MedSAM2's, or the hub's."""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from polypflow.errors import InputError

# From transformers' names. The order matters: each rule sees what the earlier ones left.
_RENAMES = [
    (r"^vision_encoder\.backbone", "image_encoder.trunk"),
    (r"^vision_encoder\.neck\.convs\.(\d)", r"image_encoder.neck.convs.\1.conv"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"^(mask_decoder|prompt_encoder)", r"sam_\1"),
    (r"mask_embed\.conv(\d)", lambda found: f"mask_downscaling.{3 * int(found[1]) - 3}"),
    (r"mask_embed\.layer_norm(\d)", lambda found: f"mask_downscaling.{3 * int(found[1]) - 2}"),
    (r"shared_embedding\.positional_embedding", "pe_layer.positional_encoding_gaussian_matrix"),
    (r"upscale_conv(\d)", lambda found: f"output_upscaling.{3 * int(found[1]) - 3}"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"downsampler\.layers\.(\d)\.conv", lambda found: f"downsampler.encoder.{3 * int(found[1])}"),
    (
        r"downsampler\.layers\.(\d)\.layer_norm",
        lambda found: f"downsampler.encoder.{3 * int(found[1]) + 1}",
    ),
    (r"downsampler\.final_conv", "downsampler.encoder.12"),
    (r"memory_encoder\.feature_projection", "memory_encoder.pix_feat_proj"),
    (r"memory_encoder\.projection", "memory_encoder.out_proj"),
    (r"memory_fuser", "fuser"),
    (r"depthwise_conv", "dwconv"),
    (r"pointwise_conv", "pwconv"),
    (r"\.scale$", ".gamma"),
    (r"layer_norm", "norm"),
    (r"\.o_proj", ".out_proj"),
    (r"^object_pointer_proj", "obj_ptr_proj"),
    (r"(_head|_mlps\.\d|obj_ptr_proj)\.layers\.0", r"\1.layers.1"),
    (r"mlp\.proj_out", "mlp.layers.1"),
    (r"\.proj_out", ".layers.2"),
    (r"\.proj_in", ".layers.0"),
    (r"^memory_temporal_positional_encoding", "maskmem_tpos_enc"),
    (r"^no_memory_embedding", "no_mem_embed"),
    (r"^no_memory_positional_encoding", "no_mem_pos_enc"),
    (r"^no_object_pointer", "no_obj_ptr"),
    (r"^occlusion_spatial_embedding_parameter", "no_obj_embed_spatial"),
    (r"^temporal_positional_encoding_projection_layer", "obj_ptr_tpos_proj"),
]


def read_sam_weights(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            weights = load_file(path)
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True)["model"]
    except Exception as error:  # A damaged or foreign file fails in many ways.
        raise InputError(f"{path} is not a SAM 2 checkpoint. Check segmenter.weights.") from error
    return _from_transformers(weights) if "no_memory_embedding" in weights else weights


def _from_transformers(theirs: dict[str, Tensor]) -> dict[str, Tensor]:
    del theirs["shared_image_embedding.positional_embedding"]  # The prompt encoder's, again.
    points = theirs.pop("prompt_encoder.point_embed.weight").split(1)
    ours = {
        f"sam_prompt_encoder.point_embeddings.{i}.weight": p.clone() for i, p in enumerate(points)
    }
    for key, value in theirs.items():
        for pattern, replacement in _RENAMES:
            key = re.sub(pattern, replacement, key)  # type: ignore[call-overload]
        ours[key] = value
    return ours
