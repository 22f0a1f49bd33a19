"""The many ways to point at one model."""

import shutil

import fuseline
import pytest
import tensorflow as tf
from fuseline import errors

tf1 = tf.compat.v1


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Each version and checkpoint answers with its own number."""
    root = tmp_path_factory.mktemp("original")
    (root / "words.txt").write_text("a\nb")
    with tf.Graph().as_default(), tf1.Session() as session:
        x, number = tf1.placeholder("string", name="x"), tf1.Variable(0, dtype="int64")
        words = tf.lookup.TextFileInitializer(str(root / "words.txt"), "string", -2, "int64", -1)
        y = tf.add(tf.lookup.StaticHashTable(words, -1).lookup(x), number, name="y")
        saver = tf1.train.Saver()
        for step in (9, 10):
            session.run(number.assign(step))
            saver.save(session, str(root / "train/ckpt"), step)
            tf1.saved_model.simple_save(session, str(root / f"export/{step}"), {"x": x}, {"y": y})
            session.graph.clear_collection("saved_model_main_op")
    shutil.copy(root / "words.txt", root / "train")
    shutil.copytree(root / "export/9", root / "export/temp-11")
    (root / "export/12").mkdir()
    return root


@pytest.fixture
def root(original, tmp_path):
    return shutil.copytree(original, tmp_path / "modèle 模型")


def number_at(path, **options):
    return fuseline.load(path, inputs="x", outputs="y", **options).run({"x": "a"})["y"]


@pytest.mark.parametrize(
    ("path", "number"),
    [
        ("export", 10),
        ("export/9/", 9),
        ("export/9/saved_model.pb", 9),
        ("train", 10),
        ("train/checkpoint", 10),
        ("train/ckpt-9", 9),
        ("train/ckpt-9.index", 9),
        ("train/ckpt-9.data-00000-of-00001", 9),
    ],
)
def test_paths_into_a_moved_folder(root, path, number):
    assert number_at(f"{root}/{path}") == number


@pytest.mark.parametrize("target", ["export/9", "export/9/saved_model.pb", "train/ckpt-9.meta"])
def test_a_link_of_any_name(root, target):
    (root.parent / "best").symlink_to(root / target)
    assert number_at(root.parent / "best") == 9


def test_a_folder_of_links_into_one_store(root, tmp_path):
    (tmp_path / "store").mkdir()
    for i, file in enumerate([path for path in root.glob("export/9/**/*") if path.is_file()]):
        file.symlink_to(file.rename(tmp_path / f"store/{i}"))
    assert number_at(root / "export/9") == 9


@pytest.mark.parametrize(
    "part",
    [
        "assets",
        "assets/words.txt",
        "variables",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
    ],
)
def test_a_link_leads_out_only_to_a_folder_that_is_named(root, part):
    model, outside = root / "export/9", root / "export/9-outside"
    outside.mkdir()
    (model / part).symlink_to((model / part).rename(outside / "moved"))
    with pytest.raises(errors.FailedPreconditionError, match=r"link to .*moved.*asset_dirs"):
        number_at(model)
    assert number_at(model, asset_dirs=[outside]) == 9


@pytest.mark.parametrize(
    "secret", [".hidden", "notes.txt", "cafe", "private/words.txt", "assets/key"]
)
def test_a_linked_graph_opens_no_stranger_beside_its_target(root, secret):
    model = root / "export/9"
    (root / secret).parent.mkdir(exist_ok=True)
    (root / "words.txt").unlink()
    for part, place in [("saved_model.pb", "graph.pb"), ("assets/words.txt", secret)]:
        (model / part).symlink_to((model / part).rename(root / place))
    with pytest.raises(errors.FailedPreconditionError, match="is a link to"):
        number_at(model)


def test_a_linked_graph_reads_what_it_names_beside_its_target_only_if_allowed(root, tmp_path):
    (tmp_path / "download").mkdir()
    link = tmp_path / "download/model.meta"
    link.symlink_to(root / "train/ckpt-9.meta")
    with pytest.raises(errors.FailedPreconditionError, match=r"words\.txt.*outside.*asset_dirs"):
        number_at(link)
    assert number_at(link, asset_dirs=[root / "train"]) == 9


def test_a_linked_saved_model_brings_its_variables_and_assets(root, tmp_path):
    (tmp_path / "download").mkdir()
    (tmp_path / "download/saved_model.pb").symlink_to(root / "export/9/saved_model.pb")
    assert number_at(tmp_path / "download") == 9


def test_a_frozen_graph_under_the_name_of_a_saved_model(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.strings.length(tf1.placeholder("string", name="x"), name="y")
    for as_text in (False, True):
        tf.io.write_graph(graph, str(tmp_path), "saved_model.pb", as_text)
        assert number_at(tmp_path) == 1


def test_weights_without_a_graph(root):
    (root / "train/ckpt-10.meta").unlink()
    with pytest.raises(errors.NotFoundError, match=r"ckpt-10\.meta: .*only its weights"):
        fuseline.load(root / "train")
