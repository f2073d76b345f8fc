"""Running Verilog under cocotb in a process of its own, and calling into it."""
