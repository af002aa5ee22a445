"""What an open line gets for each card, on 15 November of each year.

A dot means the release of that day. An entry of the own index stands before a slash, and what is
taken without that index after it.
"""

CARDS = ("V100", "T4", "A100", "RTX 3090", "RTX 4090", "H100", "RTX 5090")
_TORCH = """
    2017 . . 1.7.1+cu110/1.13.1 1.8.1+cu111/1.13.1 2.0.1+cu118/2.1.2 2.0.1+cu118/2.1.2 2.7.1+cu128/2.8.0
    2018 . . 1.7.1+cu110/1.13.1 1.8.1+cu111/1.13.1 2.0.1+cu118/2.1.2 2.0.1+cu118/2.1.2 2.7.1+cu128/2.8.0
    2019 . . 1.7.1+cu110/1.13.1 1.8.1+cu111/1.13.1 2.0.1+cu118/2.1.2 2.0.1+cu118/2.1.2 2.7.1+cu128/2.8.0
    2020 . . 1.7.0+cu110/1.13.1 1.8.1+cu111/1.13.1 2.0.1+cu118/2.1.2 2.0.1+cu118/2.1.2 2.7.1+cu128/2.8.0
    2021 . . 1.10.0+cu111/conda:1.10.0 1.10.0+cu111/conda:1.10.0 2.0.1+cu118/2.1.2 2.0.1+cu118/2.1.2 2.7.1+cu128/2.8.0
    2022 . . . . 2.0.1+cu118/2.1.2 2.0.1+cu118/2.1.2 2.7.1+cu128/2.8.0
    2023 . . . . . . 2.7.1+cu128/2.8.0
    2024 . . . . . . 2.7.1+cu128/2.8.0
    2025 . . . . . . .
    2026 2.14.1+cu126/2.10.0 . . . . . .
"""  # noqa: E501
_TENSORFLOW = """
    2017 gpu:1.5.1 gpu:1.13.2 nvidia/2.4.4 nvidia/2.5.3 nvidia/2.12.1 nvidia/2.12.1 conda:2.19.1
    2018 gpu:1.12.0 gpu:1.12.0 nvidia/2.4.4 nvidia/2.5.3 nvidia/2.12.1 nvidia/2.12.1 conda:2.19.1
    2019 gpu:2.0.0 gpu:2.0.0 2.4.4 2.5.3 2.12.1 2.12.1 conda:2.19.1
    2020 . . 2.4.4 2.5.3 2.12.1 2.12.1 conda:2.19.1
    2021 . . . . 2.12.1 . conda:2.19.1
    2022 . . . . 2.12.1 . conda:2.19.1
    2023 . . . . . . conda:2.19.1
    2024 . . . . . . conda:2.19.1
    2025 . . . . . . conda:2.19.1
    2026 . . . . . . conda:2.19.1
"""
# Each has the plug-in.
_JAX = """
    2017 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2018 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2019 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2020 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2021 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2022 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2023 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.4.26 0.6.2
    2024 0.4.35 0.4.35 0.4.35 0.4.35 0.4.35 0.4.35 0.6.2
    2025 0.8.0 0.8.0 0.8.0 0.8.0 0.8.0 0.8.0 0.8.0
    2026 0.12.0.1 0.12.0.1 0.12.0.1 0.12.0.1 0.12.0.1 0.12.0.1 0.12.0.1
"""
ROWS = {
    (framework, line.split()[0]): dict(zip(CARDS, line.split()[1:], strict=True))
    for framework, text in (("torch", _TORCH), ("tensorflow", _TENSORFLOW), ("jax", _JAX))
    for line in text.strip().splitlines()
}


def cell_of(plan):
    """In the form of the table."""
    assert plan.gpu_obstacle is None, plan.gpu_obstacle.message
    if not plan.moves:
        return "."
    wheel = plan.moves[0].wheel
    if wheel.distribution == "nvidia-tensorflow":
        return "nvidia"
    if wheel.source.name == "CONDA_FORGE":
        return f"conda:{wheel.release}"
    return "gpu:" * wheel.distribution.endswith("-gpu") + wheel.requirement.partition("==")[2]
