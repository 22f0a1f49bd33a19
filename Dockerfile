# fuseline-server, in an image that is used like TensorFlow Serving's. See docs/serving.md.

FROM debian:12-slim AS build
WORKDIR /source
COPY tools/install-packages tools/
RUN tools/install-packages build server

COPY . .
ARG CMAKE_OPTIONS=
RUN cmake -S . -B build -G Ninja --log-level=WARNING -DFUSELINE_BUILD_TESTS=OFF $CMAKE_OPTIONS \
    && cmake --build build --parallel "$(nproc)" \
    && cmake --install build --strip --prefix /staged
# The licences of the libraries that are compiled in. The others come with their packages.
RUN mkdir /staged/licenses \
    && for name in cli11 divide flatbuffers hdf5 kissfft protozero; do \
           cp "/usr/share/doc/lib$name-dev/copyright" "/staged/licenses/lib$name" || exit; \
       done

FROM debian:12-slim
RUN apt-get update -qq \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
           libabsl20220623 libfarmhash0 libfmt9 libgrpc++1.51 libhighwayhash0 libhwy1 \
           libprotobuf32 libre2-9 libsimdjson14 libsnappy1v5 libsz2 libutf8proc2 libzip4 \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --shell /usr/sbin/nologin fuseline \
    && mkdir /models
COPY --from=build /staged/bin/ /usr/local/bin/
COPY --from=build /staged/lib/libfuseline.so /usr/local/lib/
COPY --from=build /staged/licenses/ /usr/share/doc/fuseline/licenses/
# Kubernetes manifests for TensorFlow Serving name these two by their paths.
COPY container/tensorflow_model_server container/tf_serving_entrypoint.sh /usr/bin/
# They get their modes from the checkout, which may have been made under any umask.
RUN chmod 755 /usr/bin/tensorflow_model_server /usr/bin/tf_serving_entrypoint.sh

# A number, so that Kubernetes's runAsNonRoot can check it.
USER 10001:10001
# The build fails here if the list above lacks a library.
RUN tensorflow_model_server --version

ENV MODEL_NAME=model MODEL_BASE_PATH=/models
EXPOSE 8500 8501
ENTRYPOINT ["/usr/bin/tf_serving_entrypoint.sh"]
