from .circuit import Circuit, make_circuit
from .netlist import netlist, write_netlist
from .ngspice import Agreement, check_with_ngspice, simulate

__all__ = [
    "Agreement",
    "Circuit",
    "check_with_ngspice",
    "make_circuit",
    "netlist",
    "simulate",
    "write_netlist",
]
