#!/bin/sh
# Remake the shipped ONNX files from the weights files beside this script.
set -eu
for name in sgan rgan temporal; do
    weatherfix export --model $name "$(dirname "$0")/$name.onnx" --int8 --overwrite
done
for name in rcdnet detector; do
    weatherfix export --model $name "$(dirname "$0")/$name.onnx" --overwrite
done
