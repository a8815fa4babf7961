"""`kws pretrain`: train an acoustic model from a recipe, calibrate it and export it."""

from dataclasses import asdict
from pathlib import Path

import click

from kws.cli.bank import bank_folder, corpus_option


@click.command("pretrain")
@click.argument("recipe_name", metavar="RECIPE")
@corpus_option
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="The run's folder.  [default: runs/RECIPE]"
)
@click.option("--set", "overrides", multiple=True, metavar="TABLE.KEY=VALUE", help="Change the recipe. Repeatable.")
@click.option("--device", "device_name", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
def command(
    recipe_name: str, corpus_folder: Path | None, output: Path | None, overrides: tuple[str, ...], device_name: str
) -> None:
    """Train an acoustic model. RECIPE is a TOML file, or the name of a bundled one, such as default or tiny.

    The run's folder gets model.onnx, for --model, and model.pt. Run it again to resume.
    """
    import torch

    from kws_export.from_torch.open_model import open_model, save_model
    from kws_models.checkpoint import save_checkpoint
    from kws_models.corpus.store import Corpus
    from kws_models.train import processes
    from kws_models.train.calibrate import calibrate
    from kws_models.train.loop import Run
    from kws_models.train.recipe import find_recipe, read_recipe

    path = find_recipe(recipe_name)
    recipe, corpus = read_recipe(path, overrides), Corpus(corpus_folder or bank_folder())
    folder = output or Path("runs", path.stem)
    torch.set_flush_denormal(True)
    with processes.joined(device_name) as device:
        run = Run(recipe, corpus, folder, device)
        run.train()
        if processes.rank():
            return

    # Exported from the weights as model.pt stores them, so that the two files agree.
    network = run.network.cpu().eval().half().float()
    can_listen = recipe.training.keywords > 0
    if can_listen and not recipe.model.bidirectional:
        calibrate(network, corpus, recipe.calibration)
    save_checkpoint(folder / "model.pt", network, torch.float16, recipe=asdict(recipe))
    click.echo(f"Wrote {folder / 'model.pt'}")
    if can_listen:
        save_model(open_model(network.half().float()), folder / "model.onnx")
        click.echo(f'Wrote {folder / "model.onnx"}. Try: kws listen --model {folder / "model.onnx"} "hey computer"')
