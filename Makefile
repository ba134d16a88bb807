# make train MODEL=cnn_p [DATA=demo] [SOURCE=path] [PREPARE="--top 50"] [SET="epochs=5 seed=1"]
MODEL = cnn_p
STUDY = codiesp
DATA = demo
PYTHON ?= python3
VENV ?= .venv

BIN = $(VENV)/bin
READY = $(VENV)/.ready
ICDKERAS = $(BIN)/icdkeras

# DATA names one of these sources, or else is the folder of a prepared corpus.
prepare_demo = demo
prepare_codiesp = codiesp
prepare_table = table
prepare_semeval = semeval
prepare_ccks = ccks
prepare_mimic3_full = mimic3 --benchmark full
prepare_mimic3_50 = mimic3 --benchmark 50
prepare_mimic3_clean = mimic3 --benchmark clean
prepare_mimic4_icd9 = mimic4 --benchmark icd9
prepare_mimic4_icd10 = mimic4 --benchmark icd10

# The shell leaves the tilde in SOURCE=~/notes alone.
home = $(if $(filter ~/%,$(firstword $(1))),$(HOME)$(patsubst ~/%,/%,$(1)),$(1))
CORPUS = $(if $(prepare_$(DATA)),data/$(DATA),$(call home,$(DATA)))
RUN = runs/$(shell basename "$(CORPUS)")/$(MODEL)
EXPORT = exported_models/$(MODEL)

.PHONY: help install prepare train serve test check bench study

help:
	@echo 'make train MODEL=cnn_p   prepare data, train, score and export'
	@echo '    DATA=                demo, codiesp, table, semeval, ccks, mimic3_{full,50,clean},'
	@echo '                         mimic4_{icd9,icd10}, or a prepared folder'
	@echo '    SOURCE= PREPARE=     the files to read, and flags for `icdkeras prepare`'
	@echo '    SET= RUN=            settings such as "epochs=5 seed=1", and the folder of the run'
	@echo '    OVERWRITE=1          replace the run that is there'
	@echo 'make serve MODEL=cnn_p   start TF Serving on the export'
	@echo 'make test                run the tests'
	@echo 'make check               run ruff, mypy and the import rules'
	@echo 'make bench               time icdkeras beside PyTorch'
	@echo 'make study STUDY=codiesp train and compare the runs of a study in pipelines/studies'

install: $(READY)

$(READY): setup.cfg requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))' || \
		{ echo 'icdkeras needs Python 3.11 to 3.13. Name one with PYTHON=python3.12.' >&2; exit 2; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements.txt --editable '.[test]'
	@touch $@

$(VENV)/.ready-dev: $(READY) requirements-dev.txt
	$(BIN)/pip install --quiet --constraint requirements.txt --requirement requirements-dev.txt
	@# Only its message definitions are wanted, and it would bring another TensorFlow.
	$(BIN)/pip install --quiet --no-deps tensorflow-serving-api==2.21.0
	@touch $@

# A corpus is prepared again only when SOURCE or PREPARE is given.
prepare: $(READY)
ifneq ($(prepare_$(DATA)),)
ifneq ($(SOURCE)$(PREPARE)$(if $(wildcard data/$(DATA)/corpus.json),,missing),)
	$(ICDKERAS) prepare $(prepare_$(DATA)) $(if $(SOURCE),"$(call home,$(SOURCE))") $(PREPARE) --out $(CORPUS)
endif
endif

train: prepare
	$(ICDKERAS) train $(MODEL) --data "$(CORPUS)" --out "$(RUN)" $(SET:%=--set %) $(if $(OVERWRITE),--overwrite)
ifneq ($(filter $(MODEL),svm rank_svm ml_knn),)
	@echo
	@echo '$(MODEL) has no export. Try next:'
	@echo '  $(ICDKERAS) predict "$(RUN)" docs/example_note.txt --top-k 5'
	@echo '  $(ICDKERAS) compare "$(dir $(RUN))" --out runs/report'
else
	$(ICDKERAS) export "$(RUN)" --out $(EXPORT)
	@echo
	@echo 'Try next:'
	@echo '  $(ICDKERAS) predict $(EXPORT) docs/example_note.txt --top-k 5'
	@echo '  $(ICDKERAS) explain $(EXPORT) docs/example_note.txt --out runs/evidence.html'
	@echo '  make serve MODEL=$(MODEL)'
	@echo '  make train MODEL=cnn_tied DATA=table SOURCE=your_notes.csv'
endif

serve: $(READY)
	$(ICDKERAS) serve $(EXPORT)

# The tests' models are tiny, so a process on each core beats threads.
test: $(READY)
	OMP_NUM_THREADS=1 TF_NUM_INTRAOP_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

check: $(VENV)/.ready-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.ready-dev
	$(BIN)/python -m pipelines.bench $(CASES)

study: $(READY)
	$(BIN)/python -m pipelines.study $(STUDY) $(if $(SOURCE),--source "$(call home,$(SOURCE))") $(if $(ONLY),--only $(ONLY))
