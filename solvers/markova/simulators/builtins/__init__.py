"""Built-in problems. To add one, write a module with an `Entry` and list it here."""

from markova.simulators.builtins import forest, gambler, garnet, grids, random_walk, river_swim
from markova.simulators.catalogue import Catalogue
from markova.simulators.systems import car_on_hill, cart_pole, mountain_car, warehouse
from markova.simulators.templates import TEMPLATES

BUILTINS = Catalogue(
    "builtin",
    grids.CLIFF_WALKING,
    grids.GRIDWORLD,
    random_walk.RANDOM_WALK,
    river_swim.RIVER_SWIM,
    gambler.GAMBLER,
    forest.FOREST,
    garnet.GARNET,
    *TEMPLATES,
    mountain_car.MOUNTAIN_CAR,
    cart_pole.CART_POLE,
    cart_pole.PENDULUM,
    car_on_hill.CAR_ON_HILL,
    warehouse.WAREHOUSE,
)
