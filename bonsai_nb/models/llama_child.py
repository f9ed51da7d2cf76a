"""Serves one GGUF file on loopback until standard input closes: `llama_child.py PATH CONTEXT`.

Standard output gets one line, the address, once the model is loaded.
"""

import os
import sys
import threading


def main(path: str, context: str) -> None:
    def exit_with_owner() -> None:
        sys.stdin.read()
        os._exit(0)

    watcher = threading.Thread(target=exit_with_owner)
    watcher.start()

    answer = os.dup(1)
    os.dup2(2, 1)  # for whatever llama.cpp prints

    import xllamacpp

    options = xllamacpp.CommonParams()
    # One slot: branches take turns, and each finds the shared prompt already processed.
    options.model.path, options.n_ctx, options.n_parallel = path, int(context), 1
    options.api_keys, options.ui, options.cache_ram_mib = [os.environ["LLAMA_API_KEY"]], False, 256
    options.hostnames = ["127.0.0.1"]
    # A fix mostly copies its input, which n-gram speculation does several tokens at a time.
    kinds = xllamacpp.common_speculative_type
    options.speculative.types = [kinds.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    server = xllamacpp.Server(options)
    os.write(answer, f"{server.listening_address}\n".encode())
    watcher.join()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(1)
