# Orthanc, routing every CT study to Coronode and taking the results back:
#
#   docker compose -f deploy/compose.yaml up --build
#
# Send studies to ORTHANC@127.0.0.1:4242, or upload them at http://127.0.0.1:8042. This Orthanc asks for no
# password, so both ports are published on loopback only. The status page is at http://127.0.0.1:8112, and its secret:
#
#   docker compose -f deploy/compose.yaml exec coronode cat database/login-secret
services:
  coronode:
    build:
      context: ..
      args:
        COMPUTE: cpu
    environment:
      CORONODE_RECEIVER__HOST: 0.0.0.0
      CORONODE_RECEIVER__CALLERS: '[{"ae_title": "ORTHANC", "host": "orthanc"}]'
      CORONODE_DESTINATIONS: '[{"name": "orthanc", "address": "ORTHANC@orthanc:4242"}]'
      CORONODE_WEB__HOST: 0.0.0.0
    ports:
      - 127.0.0.1:8112:8112
    volumes:
      - coronode:/var/lib/coronode
    init: true
    cap_drop: [ALL]
    restart: unless-stopped

  orthanc:
    image: jodogne/orthanc:1.12.4
    environment:
      TCP_NODELAY: "1"
    volumes:
      - ./orthanc:/etc/orthanc:ro
      - orthanc:/var/lib/orthanc/db
    ports:
      - 127.0.0.1:4242:4242
      - 127.0.0.1:8042:8042
    depends_on:
      coronode:
        condition: service_healthy
    restart: unless-stopped

volumes:
  coronode:
  orthanc:
