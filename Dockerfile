ARG BASE=node:24-bookworm-slim
ARG GO=golang:1-bookworm

FROM ${GO} AS programs
ENV CGO_ENABLED=0 GOBIN=/programs
RUN go install -ldflags="-X helm.sh/helm/v4/internal/version.version=v4.2.0" helm.sh/helm/v4/cmd/helm@v4.2.0 \
 && go install sigs.k8s.io/kustomize/kustomize/v5@v5.8.1

FROM ${BASE} AS build
WORKDIR /app
COPY . .
# Remove the dev dependencies, and client-node, which only kubeconfig credential plugins need.
RUN npm run build && npm uninstall --omit=dev --ignore-scripts --no-audit @kubernetes/client-node

FROM ${BASE}
COPY --from=programs /programs/ /usr/local/bin/
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/dist /app/dist
ENV HOME=/tmp
USER 65532:65532
ENTRYPOINT ["node", "/app/dist/bundle.js"]
