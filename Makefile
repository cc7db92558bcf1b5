PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
DEMO := runs/demo
# The first of $(DEMO), $(DEMO)-2 and so on that does not exist, so that a demo replaces nothing.
NEW_DEMO := $(shell folder="$(DEMO)"; n=1; while [ -e "$$folder" ]; do n=$$((n + 1)); folder="$(DEMO)-$$n"; done; echo "$$folder")
QUICK_PPO := --algo ppo --steps 3000000 --param network=64,64 --param envs=512 --param batch_size=2048 --param learning_rate=0.008

# The tests start many processes, and without bytecode each takes up to a second longer.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test demo lint policies

test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal

demo: $(READY)
	$(BIN)/asobi train TagArena-v0 $(QUICK_PPO) --out "$(NEW_DEMO)"
	$(BIN)/asobi bench TagArena-v0 --policy "$(NEW_DEMO)/policy.safetensors" --out "$(NEW_DEMO)/bench"
	$(BIN)/asobi play TagArena-v0 go-round "$(NEW_DEMO)/policy.safetensors" --episodes 6 --video "$(NEW_DEMO)/side-by-side.mp4"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Makes the shipped policies again, in runs/shipped: about three hours of one core.
TUNE_PingPong-v0 := --set level=amateur,elite --set follow_return=false
EPISODES_PingPong-v0 := 2048
EPISODES_DarumasanJudge-v0 := 1024
EPISODES_DarumasanApproach-v0 := 1024
EPISODES_PingPongRally-v0 := 1024
EPISODES_Darumasan-v0 := 256
ENVS := TagArena-v0 Tag-v0 DarumasanJudge-v0 DarumasanApproach-v0 Darumasan-v0 Goalie-v0 GoalieDive-v0 PingPong-v0 PingPongRally-v0

policies: $(foreach env,$(ENVS),runs/shipped/$(env)-learned.safetensors runs/shipped/$(env)-tuned.safetensors)

runs/shipped/Darumasan-v0-learned.safetensors: $(foreach part,Judge Approach,runs/shipped/Darumasan$(part)-v0-learned.safetensors)
	$(BIN)/asobi export $(word 1,$^)+$(word 2,$^) $@ --env Darumasan-v0

runs/shipped/dive-first.safetensors: | $(READY)
	$(BIN)/asobi tune GoalieDive-v0 --trials 3600 --out $@ --resume

runs/shipped/GoalieDive-v0-tuned.safetensors: runs/shipped/dive-first.safetensors
	$(BIN)/asobi tune GoalieDive-v0 --trials 2000 --seed 1 --init $< --out $@ --resume

runs/shipped/%-learned.safetensors: | $(READY)
	$(BIN)/asobi train $* --out runs/shipped/$* --resume
	cp runs/shipped/$*/policy.safetensors $@

runs/shipped/%-tuned.safetensors: | $(READY)
	$(BIN)/asobi tune $* --episodes $(or $(EPISODES_$*),4096) $(TUNE_$*) --out $@ --resume

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[train,ros,record,fit,onnx,minari,ray,dev]'
	touch $@
