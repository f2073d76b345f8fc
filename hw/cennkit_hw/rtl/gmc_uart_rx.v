// Receives 8N1. A byte whose stop bit is low is dropped, which fails its frame's CRC.
module gmc_uart_rx #(
    parameter DIVISOR = 12  // clock cycles a bit, at least 2
) (
    input  wire       clk_i,
    input  wire       rst_ni,
    input  wire       rx_i,
    output reg        valid_o,
    output reg  [7:0] data_o
);
  localparam WIDTH = $clog2(DIVISOR);
  localparam [31:0] WHOLE = DIVISOR - 1, HALF = DIVISOR / 2 - 1;

  reg [2:0] line_q;  // two stages against metastability, and one to see an edge
  reg [3:0] bit_q;  // 0 when idle, 1 for the start bit, 10 for the stop bit
  reg [WIDTH-1:0] wait_q;
  wire line = line_q[1];

  always @(posedge clk_i) begin
    line_q  <= {line_q[1:0], rx_i};
    valid_o <= 1'b0;
    if (!rst_ni) begin
      line_q <= 3'b000;
      bit_q  <= 0;
    end else if (bit_q == 0) begin
      if (line_q[2:1] == 2'b10) begin
        bit_q  <= 1;
        wait_q <= HALF[WIDTH-1:0];
      end
    end else if (wait_q != 0) begin
      wait_q <= wait_q - 1'b1;
    end else if (bit_q == 10) begin
      bit_q   <= 0;
      valid_o <= line;
    end else begin
      bit_q  <= bit_q == 1 && line ? 4'd0 : bit_q + 1'b1;  // a glitch is no start bit
      wait_q <= WHOLE[WIDTH-1:0];
      data_o <= {line, data_o[7:1]};
    end
  end
endmodule
