PYTHON ?= python
BUILD := _build
SPHINX = $(PYTHON) -m sphinx -q -W --keep-going -E -d $(BUILD)/doctrees/$@

.PHONY: html en zh_CN benchmarks downloads catalog messages fresh test test-install clean
.NOTPARALLEL:

html: zh_CN en benchmarks downloads
	rm -rf $(BUILD)/html/jupyter_execute
	$(PYTHON) _ext/landing.py $(BUILD)/html
	@echo "The site is in docs/$(BUILD)/html."

en: fresh
	$(SPHINX) -b html . $(BUILD)/html/en

zh_CN: messages
	$(PYTHON) _ext/catalog.py check $(BUILD)/gettext/fastops.pot
	$(SPHINX) -b html -D language=zh_CN . $(BUILD)/html/zh_CN

benchmarks:
	$(PYTHON) _ext/publish_asv.py $(BUILD)/html/benchmarks

# SDIST names an sdist of these sources that is built already.
downloads:
	rm -rf $(BUILD)/html/downloads
	mkdir -p $(BUILD)/html/downloads
	cp notebooks/*.ipynb $(SDIST) $(BUILD)/html/downloads
ifndef SDIST
	$(PYTHON) -m build --quiet --sdist --no-isolation --outdir $(BUILD)/html/downloads ..
endif

catalog: messages
	$(PYTHON) _ext/catalog.py update $(BUILD)/gettext/fastops.pot

messages: fresh
	$(SPHINX) -b gettext -D nb_execution_mode=off . $(BUILD)/gettext

# Both languages share one run of the notebooks, but no build reuses an older one.
fresh:
	rm -rf $(BUILD)/notebooks api/generated

test:
	$(PYTHON) -m pytest tests --ignore tests/test_install.py

# Compiles the package, in minutes. INTO names an empty folder in which to keep the environment.
test-install:
	$(PYTHON) -m pytest tests/test_install.py $(if $(INTO),--install-into=$(INTO))

clean:
	rm -rf $(BUILD) api/generated
