"""TextBlob imports NLTK. The default hook would bundle any corpora on the build machine."""

from PyInstaller.utils.hooks import collect_data_files

datas = collect_data_files("nltk", includes=["VERSION"])
