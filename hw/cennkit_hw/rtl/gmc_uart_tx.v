// Sends 8N1. It takes a byte on an edge where `valid_i` and `ready_o` are both high.
module gmc_uart_tx #(
    parameter DIVISOR = 12  // clock cycles a bit, at least 2
) (
    input  wire       clk_i,
    input  wire       rst_ni,
    input  wire       valid_i,
    input  wire [7:0] data_i,
    output wire       ready_o,
    output wire       tx_o
);
  localparam WIDTH = $clog2(DIVISOR);
  localparam [31:0] WHOLE = DIVISOR - 1;

  reg [8:0] low_q;  // inverted, so that the line is idle while an FPGA's flops are still 0
  reg [3:0] left_q;
  reg [WIDTH-1:0] wait_q;

  assign ready_o = left_q == 0;
  assign tx_o = ~low_q[0];

  always @(posedge clk_i)
    if (!rst_ni) begin
      low_q  <= 0;
      left_q <= 0;
    end else if (ready_o) begin
      if (valid_i) begin
        low_q  <= ~{data_i, 1'b0};
        left_q <= 10;
        wait_q <= WHOLE[WIDTH-1:0];
      end
    end else if (wait_q != 0) begin
      wait_q <= wait_q - 1'b1;
    end else begin
      low_q  <= low_q >> 1;
      left_q <= left_q - 1'b1;
      wait_q <= WHOLE[WIDTH-1:0];
    end
endmodule
