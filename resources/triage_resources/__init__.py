"""Paths of the bundled data files."""

from pathlib import Path

RESOURCE_DIRECTORY = Path(__file__).parent
STARTER_MODEL_PATH = RESOURCE_DIRECTORY / "starter.triage"
WORD_VECTORS_PATH = RESOURCE_DIRECTORY / "word-vectors.npz"
DICTIONARY_PATH = RESOURCE_DIRECTORY / "dictionary.txt.gz"
POLICY_CLASSIFIER_PATH = RESOURCE_DIRECTORY / "policy-classifier.npz"
SAMPLE_APPLICATIONS_PATH = RESOURCE_DIRECTORY / "sample" / "applications.csv"
ICON_PATH = RESOURCE_DIRECTORY / "icon.svg"
