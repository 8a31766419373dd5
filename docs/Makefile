PYTHON ?= python
BUILD := _build
SPHINX = $(PYTHON) -m sphinx -q -W --keep-going -E -d $(BUILD)/doctrees/$@

.PHONY: html en zh_CN benchmarks catalog messages fresh test clean
.NOTPARALLEL:

html: zh_CN en benchmarks
	cp _static/landing.html $(BUILD)/html/index.html
	@echo "The site is in docs/$(BUILD)/html."

en: fresh
	$(SPHINX) -b html . $(BUILD)/html/en

zh_CN: messages
	$(PYTHON) _ext/catalog.py check $(BUILD)/gettext/fastops.pot
	$(SPHINX) -b html -D language=zh_CN . $(BUILD)/html/zh_CN

benchmarks:
	$(PYTHON) _ext/publish_asv.py $(BUILD)/html/benchmarks

catalog: messages
	$(PYTHON) _ext/catalog.py update $(BUILD)/gettext/fastops.pot

messages: fresh
	$(SPHINX) -b gettext -D nb_execution_mode=off . $(BUILD)/gettext

# Both languages share one run of the notebooks, but no build reuses an older one.
fresh:
	rm -rf $(BUILD)/notebooks api/generated

test:
	$(PYTHON) -m pytest tests

clean:
	rm -rf $(BUILD) api/generated
