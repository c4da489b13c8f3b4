# PostgreSQL, the API and workers. Set the two secrets, for example in .env, then:
#     docker compose up --build --detach --scale worker=4

x-markova: &markova
  build: .
  environment:
    MARKOVA_DATABASE_URL: postgresql://markova@postgres/markova
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    MARKOVA_API_KEYS: ${MARKOVA_API_KEYS:?Set MARKOVA_API_KEYS to name:secret}
    MARKOVA_WEBHOOK_HOSTS: ${MARKOVA_WEBHOOK_HOSTS:-}
  depends_on:
    postgres:
      condition: service_healthy
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

services:
  api:
    <<: *markova
    command: [markova, serve, --job-workers, "0"]
    ports: ["${MARKOVA_PUBLISH:-127.0.0.1:8000}:8000"]

  worker:
    <<: *markova
    command: [markova, worker, --job-workers, "1", --worker-port, "8000"] # for the image's health check
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: markova
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, markova]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  postgres:
