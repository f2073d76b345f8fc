// The top level: the controller behind a UART, with a power-on reset. It uses no vendor's cells.
`include "gmc_chip.vh"
`include "gmc_build.vh"

module gmc_fpga (
    input  wire clk_i,
    input  wire button_ni,  // restarts the controller
    input  wire rx_i,
    output wire tx_o,

    // The board. Each pin has the polarity that the chip description gives it.
    output wire board_clk_o,
    output wire reset_o,
    output wire weight_shift_o,
    output wire weight_in_o,
    output wire weight_latch_o,
    output wire data_shift_o,
    output wire data_in_o,
    output wire data_latch_o,
    output wire sample_o,
    output wire run_o,
    output wire capture_o,
    output wire output_shift_o,
    output wire probe_shift_o,
    output wire probe_in_o,
    output wire boundary_black_o,
    output wire boundary_white_o,
    input  wire weight_out_i,
    input  wire data_out_i,
    input  wire output_out_i
);
  // An FPGA starts with these at 0. The count also outlasts the start-up of the block RAMs.
  reg [1:0] button_q = 0;
  reg [8:0] awake_q = 0;
  wire rst_n = awake_q[8];

  always @(posedge clk_i) begin
    button_q <= {button_q[0], button_ni};
    if (!button_q[1]) awake_q <= 0;
    else if (!rst_n) awake_q <= awake_q + 1'b1;
  end

  wire received, sending, ready;
  wire [7:0] received_byte, sent_byte;
  wire [`GMC_DRIVEN-1:0] driven;
  wire [`GMC_PINS-1:`GMC_DRIVEN] returned;

  gmc_uart_rx #(
      .DIVISOR(`GMC_DIVISOR)
  ) u_rx (
      .clk_i  (clk_i),
      .rst_ni (rst_n),
      .rx_i   (rx_i),
      .valid_o(received),
      .data_o (received_byte)
  );

  gmc_controller #(
      .ROWS(`GMC_ROWS),
      .COLS(`GMC_COLS),
      .CLOCK_HZ(`GMC_CLOCK_HZ)
  ) u_controller (
      .clk_i  (clk_i),
      .rst_ni (rst_n),
      .valid_i(received),
      .data_i (received_byte),
      .valid_o(sending),
      .data_o (sent_byte),
      .ready_i(ready),
      .pins_o (driven),
      .pins_i (returned)
  );

  gmc_uart_tx #(
      .DIVISOR(`GMC_DIVISOR)
  ) u_tx (
      .clk_i  (clk_i),
      .rst_ni (rst_n),
      .valid_i(sending),
      .data_i (sent_byte),
      .ready_o(ready),
      .tx_o   (tx_o)
  );

  // The board's edge falls in the middle of a cycle: half a period of set-up, and half of hold.
  assign board_clk_o = ~clk_i;
  assign reset_o = driven[`GMC_PIN_RESET];
  assign weight_shift_o = driven[`GMC_PIN_WEIGHT_SHIFT];
  assign weight_in_o = driven[`GMC_PIN_WEIGHT_IN];
  assign weight_latch_o = driven[`GMC_PIN_WEIGHT_LATCH];
  assign data_shift_o = driven[`GMC_PIN_DATA_SHIFT];
  assign data_in_o = driven[`GMC_PIN_DATA_IN];
  assign data_latch_o = driven[`GMC_PIN_DATA_LATCH];
  assign sample_o = driven[`GMC_PIN_SAMPLE];
  assign run_o = driven[`GMC_PIN_RUN];
  assign capture_o = driven[`GMC_PIN_CAPTURE];
  assign output_shift_o = driven[`GMC_PIN_OUTPUT_SHIFT];
  assign probe_shift_o = driven[`GMC_PIN_PROBE_SHIFT];
  assign probe_in_o = driven[`GMC_PIN_PROBE_IN];
  assign boundary_black_o = driven[`GMC_PIN_BOUNDARY_BLACK];
  assign boundary_white_o = driven[`GMC_PIN_BOUNDARY_WHITE];
  assign returned[`GMC_PIN_WEIGHT_OUT] = weight_out_i;
  assign returned[`GMC_PIN_DATA_OUT] = data_out_i;
  assign returned[`GMC_PIN_OUTPUT_OUT] = output_out_i;
endmodule
