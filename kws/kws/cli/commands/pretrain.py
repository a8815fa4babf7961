"""`kws pretrain`: train an acoustic model from a recipe, calibrate it and export it."""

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
@click.option("--bundle", is_flag=True, help="Also make it the installed kws's model of the recipe's name.")
def command(
    recipe_name: str,
    corpus_folder: Path | None,
    output: Path | None,
    overrides: tuple[str, ...],
    device_name: str,
    bundle: bool,
) -> None:
    """Train an acoustic model. RECIPE is a TOML file, or the name of a bundled one, such as default or tiny.

    The run's folder gets model.onnx, for --model, and model.pt. Run it again to resume.
    """
    from kws_export.from_torch.open_model import open_model
    from kws_models.checkpoint import CHECKPOINTS
    from kws_models.corpus.store import Corpus
    from kws_models.train.pretrain import pretrain
    from kws_models.train.recipe import find_recipe, read_recipe
    from kws_runtime.files import replacing
    from kws_runtime.model.file import BUNDLED

    path = find_recipe(recipe_name)
    recipe, folder = read_recipe(path, overrides), output or Path("runs", path.stem)
    if not (network := pretrain(recipe, Corpus(corpus_folder or bank_folder()), folder, device_name)):
        return
    click.echo(f"Wrote {folder / 'model.pt'}")
    files = {CHECKPOINTS / f"{path.stem}.pt": (folder / "model.pt").read_bytes()} if bundle else {}
    if recipe.training.keywords:
        places = [folder / "model.onnx", *[BUNDLED / f"{path.stem}.onnx"] * bundle]
        files |= dict.fromkeys(places, open_model(network).graph)
    for place, content in files.items():
        with replacing(place) as scratch:
            scratch.write_bytes(content)
        click.echo(f"Wrote {place}")
    if recipe.training.keywords:
        click.echo(f'Try: kws listen --model {folder / "model.onnx"} "hey computer"')
