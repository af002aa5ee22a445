#!/bin/bash
# Two environments on two real toolkits, and an old project, in a scratch folder. It needs no GPU.
set -eo pipefail
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

for candidate in "$MAMBA_EXE" "$CONDA_EXE" micromamba mamba conda; do
    program=$(command -v "$candidate") && break
done
conda=$(basename "$program")
unset "${!CONDA_PREFIX@}" CONDA_SHLVL CONDA_DEFAULT_ENV
export CUDAENV_HOME=$scratch/cudaenv CUDAENV_SEARCH_PATH='' CUDAENV_CONDA=$program
export CONDA_ENVS_PATH=$scratch/envs CONDA_PKGS_DIRS=$scratch/pkgs MAMBA_ROOT_PREFIX=$scratch
export UV_CACHE_DIR=$scratch/uv
export CONDA_REGISTER_ENVS=false MAMBA_REGISTER_ENVS=false CONDA_AUTO_ACTIVATE_BASE=false
if hook=$("$program" shell hook --shell bash 2>/dev/null); then
    eval "$hook"
else
    eval "$("$program" shell.bash hook 2>/dev/null || "$(dirname "$program")/conda" shell.bash hook)"
    conda=conda
fi

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}
# conda's account of each download is long, so it is shown only if that fails.
quietly() { "$@" 2>log || { cat log >&2 && return 1; }; }
variables() { env | grep -E '^(_?CUDA|LD_LIBRARY_PATH|XLA_FLAGS|PATH=)' | sort; }

cat >hello.cu <<'END'
#include <cstdio>
int main() { printf("built with CUDA %d.%d\n", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10); }
END
echo "Making two environments, and fetching two toolkits (about 200 MB)."
for name in old new; do
    quietly "$program" create --yes --name $name --override-channels -c conda-forge >/dev/null
done
# CUDA 12.0 takes gcc up to 12.
gcc=()
[ "$(gcc -dumpversion 2>/dev/null | cut -d. -f1)" -le 12 ] 2>/dev/null || gcc=(--gcc 12)
quietly show cudaenv bind old --cuda 12.0 "${gcc[@]}" --minimal --install
quietly show cudaenv bind new --cuda 13.0 "${gcc[@]}" --minimal --install

"$conda" activate old && "$conda" deactivate # conda's own first changes to PATH
before=$(variables)
for name in old new; do
    show "$conda" activate $name
    show nvcc hello.cu -o hello
    show ./hello
done
show "$conda" deactivate
show "$conda" deactivate
[ "$before" = "$(variables)" ]
echo "The shell's variables are as they were."

printf '\nNow someone deletes the older toolkit.\n'
rm -rf "$CUDAENV_HOME"/store/cuda-12*
show cudaenv doctor old | tee report || true
grep -q component-missing report

printf '\nA project of 2019, whose one line gives a broken TensorFlow with pip today (about 1 GB).\n'
mkdir old-paper && cd old-paper
echo 'tensorflow-gpu==1.14.0' >requirements.txt
cat >train.py <<'END'
import tensorflow as tf

slope = tf.Variable(0.0)
step = tf.train.GradientDescentOptimizer(0.1).minimize((2 * slope - 6) ** 2)
with tf.Session() as session:
    session.run(tf.global_variables_initializer())
    for _ in range(20):
        session.run(step)
    print("TensorFlow {} learnt the slope {:.1f}".format(tf.__version__, session.run(slope)))
END
show cudaenv sync --yes
quietly show cudaenv run python train.py | tee result
grep -q 'slope 3.0' result
