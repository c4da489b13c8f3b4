"""Starts the installed `markova serve` on loopback, and checks one answer."""

from tests.server import serving

with serving(["markova", "serve"]) as server, server.client() as client:
    table = "state,action,next_state,reward\nhome,rest,home,1\nhome,work,home,2\n"
    response = client.post("/v1/solve?discount=0.9", content=table, headers={"Content-Type": "text/csv"})
    result = response.raise_for_status().json()
    assert result["policy"] == ["work"]
    assert abs(result["values"][0] - 2 / (1 - 0.9)) <= 1e-6
    client.get("/docs/assets/swagger-ui.css").raise_for_status()
print("The installed service solves a model.")
