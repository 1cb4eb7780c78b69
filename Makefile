# Each target installs what it needs first, and says so.
CARGO := packaging/with-rocksdb cargo
STATIC_BINARY := target/static/release/trackyard

.PHONY: run demo test test-system simulate test-browser lint bench fuzz deb deb-test static vendor

run:
	$(CARGO) run --locked --release -- serve

demo:
	$(CARGO) run --locked --release -- demo

test:
	@packaging/need curl faketime
	$(CARGO) test --locked

# The tests that need root, or the real data and published messages in ../shared.
# `make test-system CUTS=1000` cuts the power that often.
CUTS := 20
test-system:
	@packaging/need faketime e2fsprogs libreoffice-calc mosquitto mosquitto-clients mount openssl \
		python3 python3-aiosmtpd prometheus strace
	@packaging/minio >/dev/null
	@for engine in duckdb clickhouse; do echo 'SELECT 1' | tests/lake/query $$engine >/dev/null; done
	CUTS=$(CUTS) $(CARGO) test --locked -- --ignored --show-output

# `make simulate SEEDS=7..8` runs one seed again. In memory, its syncs cost nothing.
SEEDS := 0..10000
simulate:
	SEEDS=$(SEEDS) TMPDIR=/dev/shm $(CARGO) test --locked --lib -- --nocapture simulation

test-browser:
	$(CARGO) test --locked --no-run
	tests/browser/run

lint:
	cargo fmt --check
	$(CARGO) clippy --locked --all-targets -- -D warnings
	tests/browser/lint
	packaging/lint-scripts

# `make bench ONLY=storm` runs one part; docs/performance.md names them.
bench:
	$(CARGO) bench --locked --bench bench -- $(ONLY)

fuzz:
	tests/fuzz/run

static:
	packaging/with-rocksdb --static cargo build --locked --release --target-dir target/static

deb: static
	packaging/deb/build $(STATIC_BINARY) target/deb

deb-test: static
	packaging/deb/test $(STATIC_BINARY)

vendor:
	packaging/vendor-app
