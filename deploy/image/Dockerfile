# The static binary and nothing else. The context is a folder that holds it: `make image` builds both.
FROM scratch AS folders
WORKDIR /var/lib/flotilla

FROM scratch
# A new volume takes its owner from this folder.
COPY --from=folders --chown=65532:65532 /var/lib /var/lib
COPY flotilla /usr/local/bin/flotilla
USER 65532:65532
ENV PATH=/usr/local/bin FLOTILLA_DATA=/var/lib/flotilla
VOLUME /var/lib/flotilla
EXPOSE 9042 9043 9044
ENTRYPOINT ["flotilla"]
# --insecure is here and not in ENV, so that a command of your own does not inherit it.
CMD ["serve", "--listen-all", "--insecure"]
